package main

import (
	"context"
	"errors"
	"net"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/messages"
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
	progress := ui.NewProgress(cmd.ErrOrStderr())
	conn, err := dialShell(cmd.Context(), in, needs, progress)
	progress.Close()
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

// dialShell waits for a guest that is on its way, but starts none that is meant to be stopped.
func dialShell(ctx context.Context, in *instance, needs control.ConditionType, progress *ui.Progress) (net.Conn, error) {
	for {
		status, err := in.status(ctx)
		if err == nil && status.Desired == control.DesiredRunning && status.Condition(control.Running).Reason == messages.ReasonDaemonStopped {
			status, err = askStarting(ctx, in, in.daemon.Status)
		}
		switch settled := status.Condition(control.Settled); {
		case err != nil:
			return nil, err
		case status.Desired != control.DesiredRunning:
			return nil, errors.New("the VM is stopped; run `rd start`")
		case status.Condition(needs).Status == control.True:
			// The socket is missing for an instant while its actor restarts.
			if conn, err := new(net.Dialer).DialContext(ctx, "unix", in.paths.ShellSocket()); err == nil {
				return conn, nil
			}
		case settled.Reason == control.ReasonFailed:
			return nil, errors.New(settled.Message)
		default:
			progress.Stage(settled.Message)
		}
		if err := pause(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}
