package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/messages/control"
)

func newShell() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shell [-- CMD...]",
		Short:   "Open a shell in the guest, or run a command there, in the current folder",
		Example: "  rd shell\n  rd shell -- uname -a\n  rd shell -- sh -c 'ps aux | wc -l'",
		RunE: onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
			guest, err := in.connect(cmd, control.Running)
			if err != nil {
				return err
			}
			defer guest.Close()
			if len(args) == 0 && guest.dir == "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "rd: the current folder is not shared, so the shell starts in the guest's home")
			}
			return guest.run(shell.Command{Args: args})
		}),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
