package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newKill() *cobra.Command {
	return withWaiting(&cobra.Command{
		Use:               "kill ACTOR",
		Short:             "Crash one actor, and let its supervisor react",
		Example:           "  rd kill app/vm/hostagent",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeActor,
	}, func(ctx context.Context, c *change, args []string) error {
		return c.onActor(ctx, args[0], c.daemon.KillActor)
	})
}
