package shell

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"example.com/rd/config"
)

// Guest is a connection to the guest over the daemon's shell socket.
type Guest struct {
	client *ssh.Client
}

// Connect takes over conn.
func Connect(conn net.Conn) (*Guest, error) {
	// The socket is in a private folder, and the daemon checks the guest's key.
	client, channels, requests, err := ssh.NewClientConn(conn, "rd", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, lost(err)
	}
	return &Guest{ssh.NewClient(client, channels, requests)}, nil
}

// Close also withdraws what was offered.
func (g *Guest) Close() { g.client.Close() }

func lost(err error) error {
	return fmt.Errorf("lost the connection to the guest (%w); see `rd status`", err)
}

func exitCode(err error) (int, error) {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	} else if err != nil {
		return 0, lost(err)
	}
	return 0, nil
}

// Succeeds runs a program with an input, which may be nil, and shows only its errors.
func (g *Guest) Succeeds(input io.Reader, args ...string) (bool, error) {
	session, err := g.client.NewSession()
	if err != nil {
		return false, lost(err)
	}
	defer session.Close()
	session.Stdin, session.Stderr = input, os.Stderr
	code, err := exitCode(session.Run(shellescape.QuoteCommand(args)))
	return code == 0 && err == nil, err
}

// Offer makes a socket in the guest and returns its path. Each connection to it goes to serve, and is closed after.
func (g *Guest) Offer(serve func(io.ReadWriter)) (string, error) {
	socket := path.Join(config.GuestHostSockets, rand.Text())
	listener, err := g.client.ListenUnix(socket)
	if err != nil {
		return "", lost(err)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return socket, nil
}

// OfferSocket is Offer for a socket of the host.
func (g *Guest) OfferSocket(onHost string) (string, error) {
	return g.Offer(func(client io.ReadWriter) {
		server, err := net.Dial("unix", onHost)
		if err != nil {
			return // which the client reports
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(client, server)
	})
}
