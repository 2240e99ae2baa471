package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	api "example.com/rd/messages/control"
)

// stallListener tells a client that stalls why it is dropped, where net/http would hang up or call it malformed.
type stallListener struct{ net.Listener }

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &stallConn{Conn: conn}, nil
}

// stallConn carries one request, as keep-alives are off.
type stallConn struct {
	net.Conn
	stalled atomic.Bool
	decide  sync.Once
	refused bool
}

func (c *stallConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.stalled.Store(true)
	}
	return n, err
}

func (c *stallConn) Write(data []byte) (int, error) {
	if c.refuseIfStalled() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *stallConn) Close() error {
	c.refuseIfStalled()
	return c.Conn.Close()
}

func (c *stallConn) refuseIfStalled() bool {
	c.decide.Do(func() {
		if c.refused = c.stalled.Load(); c.refused {
			body, _ := json.Marshal(api.Error{Code: api.CodeBadRequest, Message: fmt.Sprintf("the request did not arrive within %v", readTimeout)})
			fmt.Fprintf(c.Conn, "HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n%s\n", body)
		}
	})
	return c.refused
}
