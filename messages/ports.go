package messages

import (
	"context"
	"net/netip"

	"example.com/rd/messages/control"
)

// Ports is the actor's name.
const Ports = "ports"

// PortsStatus goes from the ports actor to the app. Its Generation and Guest are those of the spec for which the forwards are complete.
type PortsStatus struct {
	Status
	Publisher Publisher
}

// Publisher opens containers' ports on the host, in step with a client's request. It is safe in any goroutine.
// Its errors name the port and the remedy.
type Publisher interface {
	// Admit says whether the host has these ports to give.
	Admit(ports []HostPort) error
	// Publish returns when the host's ports are those of the running containers, or with why not all of one container's.
	Publish(ctx context.Context, containerID string) error
}

// HostPort is what a container asks of the host.
type HostPort struct {
	Protocol control.Protocol
	// Address is not valid if none is named.
	Address netip.Addr
	Port    uint16
}
