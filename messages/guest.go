package messages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
)

// Guest is a live connection to the guest. It is safe in any goroutine. It
// never outlasts a boot, so a new one comes with every reboot.
type Guest interface {
	// DialUnix opens a stream to a socket in the guest.
	DialUnix(ctx context.Context, path string) (Stream, error)
	// DialTCP opens a stream to an address, as the guest sees it.
	DialTCP(ctx context.Context, address netip.AddrPort) (Stream, error)
	// DialPublished is DialTCP over a faster path, which the host's other users can reach too. If nobody listens, it may return a stream that ends at once.
	DialPublished(ctx context.Context, address netip.AddrPort) (Stream, error)
	// Run runs a program in the guest and returns its output. If it fails, the error is an *ExitError.
	Run(ctx context.Context, args ...string) (string, error)
	// Feed is Run with an input.
	Feed(ctx context.Context, input io.Reader, args ...string) (string, error)
	// Open starts a program and returns its input and output, which close when ctx ends.
	Open(ctx context.Context, args ...string) (io.ReadWriter, error)
	// ImageClients delivers each connection that the guest makes to config.GuestImageService.
	ImageClients() <-chan net.Conn
}

// ErrRefused reports that the guest answered a dial, but nobody listens there.
var ErrRefused = errors.New("the guest refused the connection")

// ExitError reports a program in the guest that has failed.
type ExitError struct {
	Program string
	Status  int
	Stderr  string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s exited with status %d in the guest: %s", e.Program, e.Status, e.Stderr)
}

// Stream is a connection whose directions can be closed separately.
type Stream interface {
	net.Conn
	CloseWrite() error
}
