package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/actors/relay"
	"example.com/rd/messages"
)

const (
	// The API takes the first port from firstPort that is free, so that instances need no setting to live together.
	firstPort, portsToTry = 6443, 100
	// holdLimit is how long a client waits for a guest that is on its way.
	holdLimit = time.Minute
)

// gateway is the API's port on the host. It is safe in any goroutine.
type gateway struct {
	life context.Context
	spec *latest.Value[messages.KubernetesSpec]

	mu       sync.Mutex
	listener *net.TCPListener
	address  netip.AddrPort
}

// open keeps the port that the cluster had before, if it has had one and that is free.
func (g *gateway) open(bindAddress string, before int) (netip.AddrPort, error) {
	address, _ := netip.ParseAddr(bindAddress) // the settings were checked
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listener != nil && g.address.Addr() == address || g.life.Err() != nil {
		return g.address, g.life.Err()
	}
	g.stopListening()
	network := map[bool]string{true: "tcp4", false: "tcp6"}[address.Is4()]
	for port, next := cmp.Or(before, firstPort), firstPort; ; port, next = next, next+1 {
		g.address = netip.AddrPortFrom(address, uint16(port))
		listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(g.address))
		if err == nil {
			g.listener = listener
			go g.accept(listener)
			return g.address, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) || next == firstPort+portsToTry {
			return g.address, fmt.Errorf("cannot open a port for the API server: %w; check network.bindAddress", err)
		}
	}
}

func (g *gateway) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopListening()
}

func (g *gateway) stopListening() {
	if g.listener != nil {
		g.listener.Close()
		g.listener = nil
	}
}

func (g *gateway) accept(listener *net.TCPListener) {
	for {
		client, err := listener.AcceptTCP()
		if err == nil {
			go g.relay(client)
		} else if errors.Is(err, net.ErrClosed) || !actor.Sleep(g.life, time.Second) {
			return
		}
	}
}

func (g *gateway) relay(client *net.TCPConn) {
	defer client.Close()
	ctx, cancel := context.WithTimeout(g.life, holdLimit)
	defer cancel()
	spec, _ := g.spec.Await(ctx, func(spec messages.KubernetesSpec) bool { return spec.Guest != nil || !spec.Running })
	if spec.Guest == nil {
		return
	}
	if server, err := spec.Guest.DialTCP(ctx, apiAddress); err == nil {
		defer context.AfterFunc(g.life, func() { client.Close(); server.Close() })()
		relay.Both(client, server)
	}
}
