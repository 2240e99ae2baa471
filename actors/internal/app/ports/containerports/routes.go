package containerports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"golang.org/x/sync/semaphore"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// Lister turns the running containers into routes. It is safe in any goroutine.
type Lister struct {
	apply func(messages.ServiceSpec, []messages.Route) error
	// busy is held from asking for a list until it has been applied, so that no older list overtakes a newer one.
	busy *semaphore.Weighted
	// inspected caches the containers that publish ports, by ID, as their bindings never change.
	// The list alone is not enough: it shows 0.0.0.0 whether that address was asked for or none was.
	inspected map[string]dockerapi.Container
	// containers and services are the latest routes of each kind.
	containers, services []messages.Route
}

// NewLister returns a Lister that gives each list of routes to apply.
func NewLister(apply func(messages.ServiceSpec, []messages.Route) error) *Lister {
	return &Lister{apply: apply, busy: semaphore.NewWeighted(1)}
}

// Refresh lists the containers in the spec's guest, and applies their routes.
func (l *Lister) Refresh(ctx context.Context, spec messages.ServiceSpec) error {
	if err := l.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.busy.Release(1)
	docker := dockerapi.ForGuest(spec.Guest)
	running, err := docker.ContainerList(ctx, client.ContainerListOptions{})
	if err != nil {
		return fmt.Errorf("cannot list the containers: %w", err)
	}
	var routes []messages.Route
	inspected := map[string]dockerapi.Container{}
	for _, c := range running.Items {
		details, cached := l.inspected[c.ID]
		if !cached {
			if !slices.ContainsFunc(c.Ports, func(port container.PortSummary) bool { return port.PublicPort != 0 }) {
				continue
			}
			if details, err = docker.Inspect(ctx, c.ID); errors.Is(err, dockerapi.ErrNotFound) {
				continue
			} else if err != nil {
				return fmt.Errorf("cannot inspect the container %s: %w", nameOf(c), err)
			}
		}
		inspected[c.ID], routes = details, append(routes, routesOf(c, details)...)
	}
	l.inspected, l.containers = inspected, routes
	return l.apply(spec, slices.Concat(l.containers, l.services))
}

func routesOf(c container.Summary, details dockerapi.Container) (routes []messages.Route) {
	var networks map[string]*network.EndpointSettings
	if c.NetworkSettings != nil {
		networks = c.NetworkSettings.Networks
	}
	for _, port := range c.Ports {
		address, protocol := port.IP, control.Protocol(port.Type)
		if !address.IsValid() || port.PublicPort == 0 || protocol != control.TCP && protocol != control.UDP {
			continue
		}
		target := netip.AddrPortFrom(netip.MustParseAddr(config.GuestAddress), port.PublicPort)
		// The guest does not have the host's addresses, so a port on one of those is reached at its
		// container. If that has several networks, though, only dockerd knows which one leads there.
		if address.Is4() && address.IsLoopback() && len(networks) != 1 {
			target = netip.AddrPortFrom(address, port.PublicPort)
		} else if own := firstAddress(networks); address != netip.IPv4Unspecified() && own.IsValid() {
			target = netip.AddrPortFrom(own, port.PrivatePort)
		}
		implied := false
		switch {
		case !address.IsUnspecified() || askedForAddress(details, port):
		case address.Is4():
			address = netip.Addr{}
		case slices.ContainsFunc(c.Ports, func(other container.PortSummary) bool { return other.IP.Is4() && samePorts(other, port) }):
			continue
		default:
			// dockerd chooses a random port for each family, and the two can differ.
			address, implied = netip.IPv6Loopback(), true
		}
		routes = append(routes, messages.Route{
			HostPort: messages.HostPort{Protocol: protocol, Address: address, Port: port.PublicPort}, Target: target, Implied: implied,
			ContainerID: c.ID, Container: nameOf(c), ServerPort: port.PrivatePort,
		})
	}
	return routes
}

func samePorts(a, b container.PortSummary) bool {
	return a.Type == b.Type && a.PrivatePort == b.PrivatePort && a.PublicPort == b.PublicPort
}

// askedForAddress reports whether a container's definition names the address on which a port is published.
func askedForAddress(details dockerapi.Container, port container.PortSummary) bool {
	inside, _ := network.PortFrom(port.PrivatePort, network.IPProtocol(port.Type))
	for _, binding := range details.HostConfig.PortBindings[inside] {
		address, _ := netip.ParseAddr(binding.HostIP)
		fixed, _ := strconv.ParseUint(binding.HostPort, 10, 16) // It is 0 for a range, or for any port.
		if address == port.IP && (fixed == 0 || fixed == uint64(port.PublicPort)) {
			return true
		}
	}
	return false
}

// nameOf returns a container's own name. The names that links give it are paths.
func nameOf(c container.Summary) string {
	for _, name := range c.Names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

func firstAddress(networks map[string]*network.EndpointSettings) netip.Addr {
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		if endpoint := networks[name]; endpoint != nil && endpoint.IPAddress.IsValid() {
			return endpoint.IPAddress
		}
	}
	return netip.Addr{}
}
