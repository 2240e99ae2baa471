package main

import (
	"io"
	"net"
	"os"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/logins"
	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/messages/control"
)

// guest is a connection over which a command runs programs in the guest.
type guest struct {
	*shell.Guest
	paths  paths.Paths
	shares config.Shares
	// dir is the current folder, or empty if that is not shared.
	dir string
}

// connect opens the connection once a condition is true, and wakes a sleeping guest.
func (in *instance) connect(cmd *cobra.Command, needs control.ConditionType) (*guest, error) {
	g := &guest{paths: in.paths}
	err := in.await(cmd, needs, func(status control.Status) bool {
		if status.Sleeping() {
			// The next status shows the result. An older daemon lacks the first route.
			if hasErrorCode(in.daemon.Wake(cmd.Context()), control.CodeNotFound) {
				_, _ = in.daemon.Check(cmd.Context())
			}
			return false
		}
		g.shares = nil
		for _, share := range status.Shares {
			g.shares = append(g.shares, config.Mount(share))
		}
		// The socket disappears when its actor restarts, and when the guest falls asleep.
		conn, err := new(net.Dialer).DialContext(cmd.Context(), "unix", in.paths.ShellSocket())
		if err == nil {
			g.Guest, err = shell.Connect(conn)
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	if here, err := os.Getwd(); err == nil {
		g.dir, _ = g.shares.Find(here)
	}
	return g, nil
}

// run runs a command in the current folder, and passes on the command's exit code.
func (g *guest) run(command shell.Command) error {
	command.Dir = g.dir
	code, err := g.Run(command)
	if err == nil && code != 0 {
		return exitStatus(code)
	}
	return err
}

// serveLogins returns the socket at which the guest's credential helper gets the host's answers.
func (g *guest) serveLogins() (string, error) {
	return g.Serve(func(helper io.ReadWriter) { logins.Answer(g.paths.DockerConfig, helper) })
}
