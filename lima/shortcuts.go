package lima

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
	"example.com/rd/lima/internal/qmp"
)

const (
	// shortcutLife is how long a forward stays after its last dial. Its connections outlast it.
	shortcutLife = 10 * time.Second
	// shortcutPatience is how long a dial may take, before another way is the quicker one.
	shortcutPatience = time.Second
	guestSSHPort     = 22
)

// Shortcuts reach the guest's TCP ports through QEMU's own forwards, which spares an emulated
// processor the ciphers of SSH. Any user of the host can reach a forward. It is safe in any goroutine.
type Shortcuts struct {
	machine Machine

	mu   sync.Mutex
	open map[uint16]shortcut
}

type shortcut struct {
	hostPort int
	lastDial time.Time
}

// NewShortcuts opens none yet.
func NewShortcuts(m Machine) *Shortcuts { return &Shortcuts{machine: m, open: map[uint16]shortcut{}} }

// Dial takes one caller at a time, as a forward has a backlog of one.
func (s *Shortcuts) Dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, shortcutPatience)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	// The ports of a QEMU that has gone may be anybody's.
	if port == guestSSHPort || !s.machine.QEMU.Alive() {
		return nil, net.ErrClosed
	}
	hostPort := s.open[port].hostPort
	if hostPort == 0 {
		var err error
		if hostPort, err = s.add(ctx, port); err != nil {
			return nil, err
		}
	}
	s.open[port] = shortcut{hostPort, time.Now()}
	for ctx.Err() == nil {
		if conn, err := connectAtOnce(hostPort); !errors.Is(err, syscall.EINPROGRESS) {
			return conn, err
		}
	}
	return nil, ctx.Err()
}

func (s *Shortcuts) add(ctx context.Context, port uint16) (hostPort int, err error) {
	err = s.machine.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		_, addErr := monitor.Human(ctx, fmt.Sprintf("hostfwd_add net tcp:127.0.0.1:0-%s:%d", config.GuestAddress, port))
		table, err := monitor.Human(ctx, "info usernet")
		for each, leadsTo := range parseForwards(table) {
			if leadsTo == port {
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

// parseForwards maps the host's ports to the guest's, apart from that of SSH.
func parseForwards(table string) map[int]uint16 {
	forwards := map[int]uint16{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[0] == "TCP[HOST_FORWARD]" {
			host, hostErr := strconv.Atoi(fields[3])
			guest, guestErr := strconv.ParseUint(fields[5], 10, 16)
			if hostErr == nil && guestErr == nil && guest != guestSSHPort {
				forwards[host] = uint16(guest)
			}
		}
	}
	return forwards
}

// Tidy removes the forwards that are out of use, those of a predecessor too, until ctx ends.
func (s *Shortcuts) Tidy(ctx context.Context) {
	for tidy := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(shortcutLife / 2):
		}
		s.mu.Lock()
		for port, each := range s.open {
			if time.Since(each.lastDial) > shortcutLife {
				delete(s.open, port)
				tidy = false
			}
		}
		tidy = tidy || s.removeOthers(ctx) == nil
		s.mu.Unlock()
	}
}

func (s *Shortcuts) removeOthers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shortcutPatience)
	defer cancel()
	return s.machine.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		table, err := monitor.Human(ctx, "info usernet")
		for host, guest := range parseForwards(table) {
			if err == nil && s.open[guest].hostPort != host {
				_, err = monitor.Human(ctx, fmt.Sprint("hostfwd_remove net tcp:127.0.0.1:", host))
			}
		}
		return err
	})
}
