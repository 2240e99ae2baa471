//go:build unix

// Package shell runs a command in the guest on this process's own standard streams.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

var forwarded = map[os.Signal]ssh.Signal{
	syscall.SIGINT: ssh.SIGINT, syscall.SIGTERM: ssh.SIGTERM, syscall.SIGHUP: ssh.SIGHUP, syscall.SIGQUIT: ssh.SIGQUIT,
}

// Command is something to run in the guest.
type Command struct {
	// Args is empty for a login shell.
	Args []string
	// NoInput leaves standard input unread, unless the command gets the terminal.
	NoInput bool
}

// Run runs the command over the daemon's shell socket, and returns its exit code.
func (c Command) Run(conn net.Conn) (int, error) {
	err := c.run(conn)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	} else if err != nil {
		return 0, fmt.Errorf("lost the connection to the guest (%w); see `rd status`", err)
	}
	return 0, nil
}

func (c Command) run(conn net.Conn) error {
	// The socket is in a private folder, and the daemon checks the guest's key
	client, channels, requests, err := ssh.NewClientConn(conn, "rd", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	session.Stdin, session.Stdout, session.Stderr = os.Stdin, os.Stdout, os.Stderr

	// A terminal in the guest would mangle bytes that are on their way to a pipe.
	if term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout) {
		width, height, _ := term.GetSize(syscall.Stdout)
		if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
			return err
		}
		before, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return err
		}
		defer term.Restore(syscall.Stdin, before) //nolint:errcheck // the terminal has gone
	} else if c.NoInput {
		session.Stdin = nil
	}

	if len(c.Args) == 0 {
		err = session.Shell()
	} else {
		err = session.Start(shellescape.QuoteCommand(c.Args))
	}
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(slices.Collect(maps.Keys(forwarded)), syscall.SIGWINCH)...)
	defer signal.Stop(signals)
	go forward(signals, session, conn)
	return session.Wait()
}

// forward hangs up at a third signal, so that a guest that is stuck cannot hold us.
func forward(signals <-chan os.Signal, session *ssh.Session, conn net.Conn) {
	count := 0
	for received := range signals {
		if name, ok := forwarded[received]; !ok {
			width, height, _ := term.GetSize(syscall.Stdout)
			_ = session.WindowChange(height, width)
		} else if count++; count < 3 {
			_ = session.Signal(name)
		} else {
			conn.Close()
		}
	}
}
