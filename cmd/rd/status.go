package main

import (
	"time"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/ui"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the state of the VM, the engine and the cluster", Args: argCount(0, 0)}
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
		status, err := in.status(cmd.Context())
		if err != nil {
			return err
		}
		ui.NewProgress(cmd.ErrOrStderr()).Warn(versionWarnings(status)...)
		return report(cmd, status, func() string {
			return ui.Status(status, ui.StyleFor(cmd.OutOrStdout()), time.Now())
		})
	}))
}
