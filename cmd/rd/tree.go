package main

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func newTree() *cobra.Command {
	cmd := &cobra.Command{Use: "tree", Short: "Draw the live supervision tree", Args: argCount(0, 0)}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep drawing: in place on a terminal, else once for each change")
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
		if *watch {
			return watchTree(cmd, in)
		}
		tree, err := in.tree(cmd.Context())
		if err != nil {
			return err
		}
		if tree.State == control.ActorStopped {
			cmd.PrintErrln(errNoDaemon)
		}
		return printTree(cmd, tree)
	}))
}

// tree asks the daemon for its tree, and returns a stopped root if none runs.
func (in *instance) tree(ctx context.Context) (control.Node, error) {
	tree, err := query(ctx, in, in.daemon.Tree)
	if errors.Is(err, errNoDaemon) {
		return control.Node{Name: messages.Root, State: control.ActorStopped, Processes: []control.Process{}, Children: []control.Node{}}, nil
	}
	return tree, err
}

func printTree(cmd *cobra.Command, tree control.Node) error {
	return report(cmd, tree, func() string { return ui.Tree(tree, ui.StyleFor(cmd.OutOrStdout()), time.Now()) })
}

func watchTree(cmd *cobra.Command, in *instance) error {
	ctx, stop := untilSignalled(cmd.Context())
	defer stop()
	var screen *ui.Screen
	if !wantsJSON(cmd) && ui.IsLive(cmd.OutOrStdout()) {
		screen = ui.OpenScreen(cmd.OutOrStdout())
		defer screen.Close()
	}
	var last control.Node
	for {
		tree, err := in.tree(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !is[timeoutError](err):
			return err
		case err != nil:
			cmd.PrintErrln(err)
		case screen != nil:
			screen.Draw(ui.Tree(tree, ui.StyleFor(cmd.OutOrStdout()), time.Now()))
		case !reflect.DeepEqual(tree, last):
			if err := printTree(cmd, tree); err != nil {
				return err
			}
		}
		last = tree
		_ = sleep(ctx, 200*time.Millisecond) // the next query notices that ctx has ended
	}
}
