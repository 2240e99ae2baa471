package sshforwarder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"example.com/rd/config"
	"example.com/rd/messages"
)

func (c *connection) DialUnix(ctx context.Context, path string) (messages.Stream, error) {
	return c.dial(ctx, "unix", path)
}

func (c *connection) DialTCP(ctx context.Context, address netip.AddrPort) (messages.Stream, error) {
	return c.dial(ctx, "tcp", address.String())
}

func (c *connection) DialPublished(ctx context.Context, address netip.AddrPort) (messages.Stream, error) {
	if address.Addr().String() == config.GuestAddress && c.isOpen() {
		if stream, err := c.hostForwards.Dial(ctx, address.Port()); err == nil {
			return stream, nil
		}
	}
	return c.DialTCP(ctx, address)
}

func (c *connection) ImageClients() <-chan net.Conn { return c.imageClients }

func (c *connection) dial(ctx context.Context, network, address string) (messages.Stream, error) {
	conn, err := c.client.DialContext(ctx, network, address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, fmt.Errorf("%w: %s", messages.ErrRefused, refusal.Message)
	} else if err != nil {
		return nil, err
	}
	stream, ok := conn.(messages.Stream)
	if !ok {
		conn.Close()
		return nil, errors.New("the SSH library's streams cannot be half closed")
	}
	return stream, nil
}

// inSession calls use with a new session, which closes when ctx ends. It returns then too,
// because the library's calls take no context and would block on a guest that does not answer.
func inSession[T any](ctx context.Context, c *connection, use func(*ssh.Session) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		var session *ssh.Session
		if session, r.err = c.client.NewSession(); r.err == nil {
			context.AfterFunc(ctx, func() { session.Close() })
			r.value, r.err = use(session)
		}
		done <- r
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

func (c *connection) Run(ctx context.Context, args ...string) (string, error) {
	return c.Feed(ctx, strings.NewReader(""), args...)
}

func (c *connection) Feed(ctx context.Context, input io.Reader, args ...string) (string, error) {
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	return inSession(ctx, c, func(session *ssh.Session) (string, error) {
		var stdout, stderr bytes.Buffer
		session.Stdout, session.Stderr = &stdout, &stderr
		stdin, err := session.StdinPipe()
		if err != nil {
			return "", err
		}
		if err := session.Start(shellescape.QuoteCommand(args)); err != nil {
			return "", err
		}
		_, _ = io.Copy(stdin, input) // A program may succeed without reading it.
		stdin.Close()
		err = session.Wait()
		if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
			err = &messages.ExitError{Program: args[0], Status: exit.ExitStatus(), Stderr: strings.TrimSpace(stderr.String())}
		}
		return stdout.String(), err
	})
}

func (c *connection) Open(ctx context.Context, args ...string) (io.ReadWriter, error) {
	return inSession(ctx, c, func(session *ssh.Session) (io.ReadWriter, error) {
		input, inErr := session.StdinPipe()
		output, outErr := session.StdoutPipe()
		if err := errors.Join(inErr, outErr); err != nil {
			return nil, err
		}
		// The library's own pipes stay open until the guest answers a close, which a hung one never does.
		reader, writer := io.Pipe()
		context.AfterFunc(ctx, func() { reader.Close() })
		go func() {
			_, err := io.Copy(writer, output)
			writer.CloseWithError(err)
		}()
		return struct {
			io.Reader
			io.Writer
		}{reader, input}, session.Start(shellescape.QuoteCommand(args))
	})
}
