package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"example.com/rd/config"
	"example.com/rd/messages"
)

// ErrDisconnected reports a command whose result is unknown. A spec with another guest usually follows.
var ErrDisconnected = errors.New("the connection to the guest was lost")

// Script runs a command of the guest's kubernetes script, and returns its output. The input may be nil.
func Script(ctx context.Context, guest messages.Guest, input io.Reader, args ...string) (string, error) {
	return runStep(ctx, guest, args[0], input, append([]string{config.GuestPrograms + "kubernetes"}, args...)...)
}

// PreferAPIServer gives the API server and etcd the processors before the cluster's other components, until the guest reboots.
// An API server exits if it is not up within a fixed time, and the others retry at full speed while it is away.
func PreferAPIServer(ctx context.Context, guest messages.Guest) error {
	for _, unit := range []string{"kubernetes@kube-apiserver.service", "kubernetes@etcd.service"} {
		if _, err := runStep(ctx, guest, "priorities", nil, "systemctl", "set-property", "--runtime", unit, "CPUWeight=5000"); err != nil {
			return err
		}
	}
	return nil
}

// HasData reports whether the data disk holds a cluster.
func HasData(ctx context.Context, guest messages.Guest) (bool, error) {
	found, err := runStep(ctx, guest, "looking for data", nil, "find", "/var/lib/rd/kubernetes", "-maxdepth", "1", "-name", "etcd")
	return found != "", err
}

func runStep(ctx context.Context, guest messages.Guest, step string, input io.Reader, command ...string) (string, error) {
	output, err := guest.Feed(ctx, cmp.Or[io.Reader](input, strings.NewReader("")), append([]string{"sudo"}, command...)...)
	if exit, ran := errors.AsType[*messages.ExitError](err); ran {
		return "", fmt.Errorf("the guest failed at the step %q of Kubernetes: %s", step, exit.Stderr)
	} else if err != nil {
		return "", fmt.Errorf("%w: %w", ErrDisconnected, err)
	}
	return strings.TrimSpace(output), nil
}

// ClientAddress returns the address at which this host's clients reach what listens at a bind address.
func ClientAddress(bind netip.Addr) netip.Addr {
	switch bind {
	case netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return bind
}
