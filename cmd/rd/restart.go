package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newRestart() *cobra.Command {
	return changing(&cobra.Command{
		Use:               "restart [ACTOR]",
		Short:             "Reboot the VM, or restart one actor in order",
		Example:           "  rd restart\n  rd restart app/vm/ssh-forwarder",
		Args:              takes(0, 1),
		ValidArgsFunction: completeActor,
	}, func(ctx context.Context, c *change, args []string) error {
		if len(args) == 0 {
			return c.bringUp(ctx, c.daemon.Restart)
		}
		return c.onActor(ctx, args[0], c.daemon.RestartActor)
	})
}
