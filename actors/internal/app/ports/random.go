package ports

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"slices"

	"example.com/rd/messages"
)

const (
	// firstRandomPort is the lowest that dockerd chooses; see the guest's before-docker.
	firstRandomPort = 61000
	// occupyScript binds each PROTOCOL:PORT on all addresses of both families, prints a line, and waits for the end of its input.
	// Several can hold one port, as containers start side by side.
	occupyScript = `use Socket;
		for (@ARGV) {
			my ($protocol, $port) = split /:/;
			socket(my $socket, AF_INET6, $protocol eq "tcp" ? SOCK_STREAM : SOCK_DGRAM, 0) or next;
			setsockopt($socket, SOL_SOCKET, SO_REUSEPORT, 1);
			bind($socket, pack_sockaddr_in6($port, Socket::IN6ADDR_ANY));
			push @kept, $socket;
		}
		syswrite STDOUT, "\n";
		<STDIN>`
)

// AvoidTaken implements messages.Publisher. dockerd tries up to ten random ports if it finds one
// in use in the guest, so this occupies the host's taken ones there. A second start would run the container twice.
func (w *worker) AvoidTaken(ctx context.Context, random []messages.HostPort) {
	spec, _ := w.table.current()
	taken := w.table.takenRandomPorts(random)
	if len(taken) == 0 || spec.Guest == nil {
		return
	}
	// After a failure here, Publish still reports a port that is taken.
	if script, err := spec.Guest.Open(ctx, append([]string{"perl", "-e", occupyScript}, taken...)...); err == nil {
		_, _ = bufio.NewReader(script).ReadString('\n')
	}
}

// takenRandomPorts returns PROTOCOL:PORT for each port that dockerd may choose, and that another program has on one of the addresses.
func (t *table) takenRandomPorts(random []messages.HostPort) (taken []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var seen []endpoint
	for _, port := range random {
		// Port 0 fails only on an address that the host lacks, which Publish reports.
		anyPort := t.endpointOf(port)
		if slices.Contains(seen, anyPort) || anyPort.tryBind() != nil {
			continue
		}
		seen = append(seen, anyPort)
		for number := firstRandomPort; number <= math.MaxUint16; number++ {
			port.Port = uint16(number)
			if e := t.endpointOf(port); t.open[e] == nil && e.tryBind() != nil {
				taken = append(taken, fmt.Sprintf("%s:%d", port.Protocol, number))
			}
		}
	}
	return taken
}
