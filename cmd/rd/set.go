package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"example.com/rd/config"
	"example.com/rd/messages"
)

func newSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set KEY=VALUE...",
		Short: "Change settings, and wait until they are in force",
		Long: "Change settings, and wait until they are in force.\n\n" +
			"All pairs are applied or none, and the rest of rd.toml stays as it is. KEY= returns a key, or a whole table, to its\n" +
			"default. Lists and tables are written in TOML. Text is taken as it stands, quotes and all.\n\n" + describeKeys(),
		Example: "  rd set vm.cpus=4 vm.memory=8GiB\n  rd set vm.cpus= --dry-run\n" +
			`  rd set 'processes.web.command=["npm", "run", "dev"]' processes.web.needs=engine`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: completeAssignment,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "print the diff and what would restart, and change nothing")
	return changing(cmd, func(ctx context.Context, c *change, args []string) error {
		a, err := config.ParseAssignments(args)
		if errors.Is(err, config.ErrNotAPair) {
			return misuse(cmd, err)
		} else if err != nil {
			return err
		}
		if err := c.vetKubernetes(ctx, a); err != nil {
			return err
		}
		if !*dryRun {
			return c.set(ctx, a)
		}
		before, err := config.ReadSource(c.paths.Config)
		if err != nil && a.EditsFile() {
			return err
		}
		after, effects, err := c.plan(before, a)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), preview(before, after, effects))
		}
		return err
	})
}

func describeKeys() string {
	var text strings.Builder
	text.WriteString("Keys:")
	for _, k := range append([]config.Key{config.Running}, config.Schema...) {
		fmt.Fprintf(&text, "\n  %s\n      %s.\n      Takes %s. Default: %s. A change %s.", k.Name, k.Help, k.Allowed, k.Default(), k.Cost)
	}
	return text.String()
}

// plan creates nothing, and refuses whatever the real call would.
func (in *instance) plan(before config.Source, a config.Assignments) (after config.Source, effects []string, err error) {
	settings, err := in.offline.Settings()
	if err == nil {
		after, effects, err = settings.With(before, a)
	}
	if err == nil && !bytes.Equal(before.Data, after.Data) {
		err = config.CheckWritable(in.paths.Config)
	}
	return after, effects, err
}

func preview(before, after config.Source, effects []string) string {
	diff := udiff.Unified(before.Path, after.Path, before.Text(), after.Text())
	if len(effects) == 0 {
		return diff + "Nothing would restart.\n"
	}
	return diff + "This would " + strings.Join(effects, ".\nThis would ") + ".\n"
}

func (c *change) set(ctx context.Context, a config.Assignments) error {
	if a.EditsFile() {
		if err := c.save(ctx, a); err != nil {
			return err
		}
	}
	switch {
	case a.Starts():
		return c.bringUp(ctx, c.daemon.Start)
	case a.Stops():
		// The stop goes first, so that nothing is restarted only to be stopped.
		if err := c.bringDown(ctx, messages.Stop, c.daemon.Stop, "the VM is stopped"); err != nil || !a.EditsFile() {
			return err
		}
	}
	return c.reload(ctx)
}

func (c *change) save(ctx context.Context, a config.Assignments) error {
	edit := func(before config.Source) (config.Source, error) {
		after, _, err := c.plan(before, a)
		return after, err
	}
	// A call that is refused makes no folder.
	if before, _ := config.ReadSource(c.paths.Config); before.Missing {
		if _, err := edit(before); err != nil {
			return err
		}
	}
	return config.Update(ctx, c.paths.Config, edit)
}
