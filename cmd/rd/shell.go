package main

import (
	"net"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/messages/control"
)

func newShell() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shell [-- CMD...]",
		Short:   "Open a shell in the guest, or run a command there",
		Example: "  rd shell\n  rd shell -- uname -a\n  rd shell -- sh -c 'ps aux | wc -l'",
		RunE: onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
			return runInGuest(cmd, in, control.Running, shell.Command{Args: args})
		}),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// runInGuest runs a command once a condition holds, and passes on its exit code.
func runInGuest(cmd *cobra.Command, in *instance, needs control.ConditionType, command shell.Command) error {
	var conn net.Conn
	err := in.await(cmd, needs, func() bool {
		// The socket is missing for an instant while its actor restarts.
		var err error
		conn, err = new(net.Dialer).DialContext(cmd.Context(), "unix", in.paths.ShellSocket())
		return err == nil
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	code, err := command.Run(conn)
	if err == nil && code != 0 {
		return exitStatus(code)
	}
	return err
}
