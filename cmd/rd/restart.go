package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newRestart() *cobra.Command {
	return withWaiting(&cobra.Command{
		Use:               "restart [ACTOR]",
		Short:             "Reboot the VM, or restart one actor gracefully",
		Example:           "  rd restart\n  rd restart app/vm/ssh-forwarder",
		Args:              argCount(0, 1),
		ValidArgsFunction: completeActor,
	}, func(ctx context.Context, c *change, args []string) error {
		if len(args) == 0 {
			return c.startVM(ctx, c.daemon.Restart)
		}
		return c.onActor(ctx, args[0], c.daemon.RestartActor)
	})
}
