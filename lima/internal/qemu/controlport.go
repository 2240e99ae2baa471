package qemu

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

// controlRequest is a request to power.pl, which serves the guest's control port. That is a
// serial port, so it works without SSH and while the disks are frozen.
type controlRequest string

const (
	// requestIdle fails if the guest runs anything of the user's.
	requestIdle controlRequest = "idle"
	// requestSleep and requestStop prepare for a save. The first refuses running containers, and the second stops them.
	requestSleep controlRequest = "sleep"
	requestStop  controlRequest = "stop"
	// requestWake undoes that preparation, and requestStart does what a boot would do after a stop.
	requestWake  controlRequest = "wake"
	requestStart controlRequest = "start"
	// requestSetTime takes the Unix time in microseconds.
	requestSetTime controlRequest = "time"
	// requestSetDNSPort takes a port of the host's loopback address.
	requestSetDNSPort controlRequest = "resolver"
)

// controlConn is a connection to the control port. A guest that was prepared for a save stays so only while it is open.
type controlConn struct {
	net.Conn
	answers *bufio.Scanner
}

// refusal is the guest's answer to a request that it could not carry out.
type refusal string

func (r refusal) Error() string { return string(r) }

var errOlderRD = errors.New("an older rd booted it")

func (m machine) hasControlPort() bool { return m.Platform != platform{} }

func (m machine) dialControl(ctx context.Context) (controlConn, error) {
	if !m.hasControlPort() {
		return controlConn{}, errOlderRD
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", m.address(controlSocket))
	return controlConn{conn, bufio.NewScanner(conn)}, err
}

func (c controlConn) request(ctx context.Context, request controlRequest, argument string) error {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	// The token tells our answer from one that was meant for the previous client.
	token := rand.Text()
	_, err := fmt.Fprintln(c, token, request, argument)
	for err == nil && c.answers.Scan() {
		if problem, ours := strings.CutPrefix(c.answers.Text(), token+" "); ours && problem != "" {
			return refusal(problem)
		} else if ours {
			return nil
		}
	}
	return fmt.Errorf("the guest did not answer: %w", cmp.Or(context.Cause(ctx), err, c.answers.Err(), io.EOF))
}

// request sends one request on a connection of its own.
func (m machine) request(ctx context.Context, request controlRequest, argument string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	conn, err := m.dialControl(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.request(ctx, request, argument)
}
