package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/messages"
)

func newDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Stop the VM and remove its disks; rd.toml stays",
		Args:  takes(0, 0),
	}
	confirm := confirmation(cmd, "every image, container and volume")
	return changing(cmd, func(ctx context.Context, c *change, _ []string) error {
		if err := confirm(fmt.Sprintf("Delete the instance %q, with all its images, containers and volumes?", c.paths.Instance)); err != nil {
			return err
		}
		if entry, err := loginEntry(c.paths); err == nil && entry.Enabled() {
			c.progress.Warn("your next login makes the VM anew; `rd autostart disable` prevents that")
		}
		return c.bringDown(ctx, messages.Delete, c.daemon.Delete, "the VM and its disks are deleted")
	})
}

// confirmation gives a command --yes, and returns what asks without it.
func confirmation(cmd *cobra.Command, lost string) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return func(question string) error {
		switch {
		case *yes:
		case !ui.IsTerminal(cmd.InOrStdin()):
			return misuse(cmd, errors.New("deleting loses "+lost+"; add --yes to confirm"))
		case !confirmed(cmd, question):
			return errors.New("nothing was deleted")
		}
		return nil
	}
}

func confirmed(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question, " [y/N] ")
	line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}
