package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/rd/config"
	"example.com/rd/lima/internal/backend"
	"example.com/rd/lima/internal/qemu/qmp"
)

const (
	// forwardLifetime is how long a forward stays after its last dial. Its connections outlast it.
	forwardLifetime = 10 * time.Second
	// forwardTimeout is how long a dial may take, before SSH is the quicker way.
	forwardTimeout = time.Second
)

// hostForwards implements backend.HostForwards with QEMU's hostfwd.
type hostForwards struct {
	machine machine

	mu   sync.Mutex
	open map[uint16]forward
}

type forward struct {
	hostPort int
	lastDial time.Time
}

func (m machine) NewHostForwards() backend.HostForwards {
	return &hostForwards{machine: m, open: map[uint16]forward{}}
}

// Dial serves one caller at a time, as a forward has a backlog of one.
func (f *hostForwards) Dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	// The ports of a QEMU that has ended may now belong to another program.
	if port == config.GuestSSHPort || !f.machine.process.Alive() {
		return nil, net.ErrClosed
	}
	hostPort := f.open[port].hostPort
	if hostPort == 0 {
		var err error
		if hostPort, err = f.add(ctx, port); err != nil {
			return nil, err
		}
	}
	f.open[port] = forward{hostPort, time.Now()}
	for ctx.Err() == nil {
		if conn, err := connectAtOnce(hostPort); !errors.Is(err, syscall.EINPROGRESS) {
			return conn, err
		}
	}
	return nil, ctx.Err()
}

func (f *hostForwards) add(ctx context.Context, port uint16) (hostPort int, err error) {
	err = f.machine.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		_, addErr := monitor.Human(ctx, fmt.Sprintf("hostfwd_add net tcp:127.0.0.1:0-%s:%d", config.GuestAddress, port))
		table, err := monitor.Human(ctx, "info usernet")
		for each, guestPort := range parseForwards(table, f.machine.SSHPort) {
			if guestPort == port {
				hostPort = each
			}
		}
		if err == nil && hostPort == 0 {
			err = errors.New("QEMU did not add the forward")
		}
		return errors.Join(addErr, err)
	})
	return hostPort, err
}

// parseForwards maps the host's ports to the guest's, apart from the host's port for SSH.
func parseForwards(table string, sshPort int) map[int]uint16 {
	forwards := map[int]uint16{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[0] == "TCP[HOST_FORWARD]" {
			host, hostErr := strconv.Atoi(fields[3])
			guest, guestErr := strconv.ParseUint(fields[5], 10, 16)
			if hostErr == nil && guestErr == nil && host != sshPort {
				forwards[host] = uint16(guest)
			}
		}
	}
	return forwards
}

func (f *hostForwards) RemoveUnused(ctx context.Context) {
	for inSync := false; sleep(ctx, forwardLifetime/2); {
		f.mu.Lock()
		for port, each := range f.open {
			if time.Since(each.lastDial) > forwardLifetime {
				delete(f.open, port)
				inSync = false
			}
		}
		inSync = inSync || f.removeOthers(ctx) == nil
		f.mu.Unlock()
	}
}

func (f *hostForwards) removeOthers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	return f.machine.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		table, err := monitor.Human(ctx, "info usernet")
		for host, guest := range parseForwards(table, f.machine.SSHPort) {
			if err == nil && f.open[guest].hostPort != host {
				_, err = monitor.Human(ctx, fmt.Sprint("hostfwd_remove net tcp:127.0.0.1:", host))
			}
		}
		return err
	})
}
