package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/rd/messages"
)

func newStop() *cobra.Command {
	return changing(&cobra.Command{
		Use:   "stop",
		Short: "Stop the VM; its data and the daemon stay",
		Args:  takes(0, 0),
	}, func(ctx context.Context, c *change, _ []string) error {
		return c.bringDown(ctx, messages.Stop, c.daemon.Stop, "the VM is stopped")
	})
}
