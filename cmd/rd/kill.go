package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

func newKill() *cobra.Command {
	return changing(&cobra.Command{
		Use:               "kill ACTOR",
		Short:             "Crash one actor, and let its supervisor react",
		Example:           "  rd kill app/vm/hostagent",
		Args:              takes(1, 1),
		ValidArgsFunction: completeActor,
	}, func(ctx context.Context, c *change, args []string) error {
		return c.onActor(ctx, args[0], c.daemon.KillActor)
	})
}

func completeActor(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	in, err := locate(cmd)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	tree, _ := in.daemon.Tree(ctx) // no daemon, no actors
	return tree.Paths(), cobra.ShellCompDirectiveNoFileComp
}
