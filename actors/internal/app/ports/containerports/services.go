package containerports

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/swarm"
	"github.com/moby/moby/client"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

const swarmTimeout = time.Minute

// refreshServices is Refresh for a swarm's services. No client waits for it, as a swarm can be slow to answer.
func (l *Lister) refreshServices(ctx context.Context, spec messages.ServiceSpec) error {
	services, err := serviceRoutes(ctx, dockerapi.ForGuest(spec.Guest))
	// A swarm that is being left is unavailable.
	if err != nil && !errdefs.IsUnavailable(err) {
		return fmt.Errorf("cannot list the swarm's services: %w", err)
	}
	if err := l.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.busy.Release(1)
	if slices.Equal(l.services, services) {
		return nil
	}
	l.services = services
	return l.apply(spec, slices.Concat(l.containers, l.services))
}

// serviceRoutes lists the ports of a swarm's routing mesh, which no container shows as its own.
func serviceRoutes(ctx context.Context, docker dockerapi.Client) (routes []messages.Route, err error) {
	pong, err := docker.Ping(ctx, client.PingOptions{})
	if err != nil || pong.SwarmStatus == nil || !pong.SwarmStatus.ControlAvailable {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, swarmTimeout)
	defer cancel()
	services, err := docker.ServiceList(ctx, client.ServiceListOptions{})
	for _, service := range services.Items {
		for _, port := range service.Endpoint.Ports {
			protocol, published := control.Protocol(port.Protocol), uint16(port.PublishedPort)
			if port.PublishMode == swarm.PortConfigPublishModeIngress && published != 0 && (protocol == control.TCP || protocol == control.UDP) {
				routes = append(routes, messages.Route{
					HostPort: messages.HostPort{Protocol: protocol, Port: published}, Target: netip.AddrPortFrom(netip.MustParseAddr(config.GuestAddress), published),
					Service: service.Spec.Name, ServerPort: uint16(port.TargetPort),
				})
			}
		}
	}
	return routes, err
}
