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
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return changing(cmd, func(ctx context.Context, c *change, _ []string) error {
		if !*yes {
			question := fmt.Sprintf("Delete the instance %q, with all its images, containers and volumes?", c.paths.Instance)
			if !ui.IsTerminal(cmd.InOrStdin()) {
				return misuse(cmd, errors.New("deleting loses every image, container and volume; add --yes to confirm"))
			}
			if !confirmed(cmd, question) {
				return errors.New("nothing was deleted")
			}
		}
		return c.bringDown(ctx, messages.Delete, c.daemon.Delete, "the VM and its disks are deleted")
	})
}

func confirmed(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question, " [y/N] ")
	line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}
