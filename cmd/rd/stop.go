package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/rd/messages"
)

func newStop() *cobra.Command {
	return withWaiting(&cobra.Command{
		Use:   "stop",
		Short: "Stop the VM; its data and the daemon stay",
		Args:  argCount(0, 0),
	}, func(ctx context.Context, c *change, _ []string) error {
		return c.stopVM(ctx, messages.Stop, c.daemon.Stop, "the VM is stopped")
	})
}
