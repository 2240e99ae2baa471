package sshforwarder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/rd/lima"
)

const (
	// connectTimeout allows for a guest whose every core is busy.
	connectTimeout = time.Minute
	// quietLimit is how long a keepalive may go unanswered before it is looked into.
	quietLimit = 5 * time.Second
)

var errHung = errors.New("the SSH connection hung, while the guest answers a new one")

// connection implements messages.Guest.
type connection struct {
	client *ssh.Client
	wire   *countingConn
	closed chan struct{}
	cause  error

	imageClients chan net.Conn
	shortcuts    lima.HostForwards
}

// countingConn shows life on a connection that is too full for a keepalive to get through.
type countingConn struct {
	net.Conn
	received atomic.Int64
}

func (c *countingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.received.Add(int64(n))
	return n, err
}

func connect(ctx context.Context, spec Spec) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", spec.Machine.SSHAddress())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { tcp.Close() })()
	c := &connection{wire: &countingConn{Conn: tcp}, closed: make(chan struct{}), imageClients: make(chan net.Conn)}
	conn, channels, requests, err := ssh.NewClientConn(c.wire, spec.Machine.SSHAddress(), spec.Login)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	c.client = ssh.NewClient(conn, channels, requests)
	go func() {
		c.cause = c.client.Wait()
		close(c.closed)
	}()
	return c, nil
}

func (c *connection) close() {
	c.client.Close()
	<-c.closed
}

func (c *connection) isOpen() bool {
	select {
	case <-c.closed:
		return false
	default:
		return true
	}
}

// ping returns a channel that closes when the guest has answered, or the connection has ended.
func (c *connection) ping() <-chan struct{} {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
	}()
	return answered
}

// watch returns when the connection has ended or hung, or nil when ctx ends.
// Silence alone proves nothing, as the guest may be busy or paused. The
// connection is hung if it stays silent while a second one works.
func (c *connection) watch(ctx context.Context, spec Spec) error {
	heard := c.wire.received.Load()
	answered := c.ping()
	witnesses := 0
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.closed:
			return fmt.Errorf("the SSH connection was lost: %w", c.cause)
		case <-time.After(quietLimit):
		}
		if now := c.wire.received.Load(); now != heard {
			heard, witnesses = now, 0
			select {
			case <-answered:
				answered = c.ping()
			default:
			}
			continue
		}
		switch {
		case witnesses == 2:
			endFrozenSessions(ctx, spec)
			return errHung
		case c.otherConnectionWorks(ctx, spec):
			witnesses++
		default:
			witnesses = 0
		}
	}
}

// endFrozenSessions is for a server process that was stopped by a signal. It
// would never see us hang up, and would keep its streams to the engine for ever.
func endFrozenSessions(ctx context.Context, spec Spec) {
	const script = `ps -C sshd-session -o pid=,stat= | awk '/T/ { print $1 }' | xargs -r kill -KILL`
	ctx, cancel := context.WithTimeout(ctx, 2*quietLimit)
	defer cancel()
	if other, err := connect(ctx, spec); err == nil {
		defer other.close()
		_, _ = other.Run(ctx, "sudo", "sh", "-c", script) // at worst it stays until the next boot
	}
}

func (c *connection) otherConnectionWorks(ctx context.Context, spec Spec) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-c.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	other, err := connect(ctx, spec)
	if err == nil {
		other.close()
	}
	return err == nil
}
