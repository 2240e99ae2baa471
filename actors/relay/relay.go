// Package relay copies bytes between two connections.
//
// It is rd's own wiring and may change in any release.
package relay

import (
	"io"
	"net"
	"sync"
)

// End is a stream whose directions can be closed separately.
type End interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Both copies each way until both directions have ended or one fails, and closes both ends.
func Both(a, b End) {
	closeBoth := func() { a.Close(); b.Close() }
	defer closeBoth()
	copyTo := func(to, from End) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			closeBoth()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { copyTo(a, b) })
	copyTo(b, a)
	back.Wait()
}

// Accept calls handle for each connection, in a goroutine of its own, until the listener is closed.
func Accept(listener net.Listener, handle func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go handle(conn)
	}
}

// Forward relays each connection to one that dial opens, until the listener is closed.
// If dial fails, the client sees its connection close.
func Forward(listener net.Listener, dial func() (End, error)) {
	Accept(listener, func(conn net.Conn) {
		defer conn.Close()
		if client, ok := conn.(End); ok {
			if server, err := dial(); err == nil {
				Both(client, server)
			}
		}
	})
}

// DialUnix connects to a socket of the host.
func DialUnix(path string) (End, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: path}) }
