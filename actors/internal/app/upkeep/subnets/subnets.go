// Package subnets is the actor that compares the subnets of Docker's networks with the host's routes.
//
// It receives a ServiceSpec and reports a Status with a warning for each network that hides
// one of the host's from containers. A crash of it hides those until the next comparison.
package subnets

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// interval bounds how long a new network, or a VPN's new route, goes unnoticed.
	interval = 15 * time.Second
	// shortestPrefix leaves out the default route, and the halves of it with which a VPN takes all traffic.
	shortestPrefix = 8
	maxWarnings    = 5
)

// route is one of the host's IPv4 routes.
type route struct {
	to     netip.Prefix
	device string
}

// Spec describes the actor.
func Spec() supervisor.Spec {
	same := func(a, b messages.ServiceSpec) bool { return a.SameGeneration(b) && a.EngineReady == b.EngineReady }
	return actor.Spec(messages.Subnets, actor.Job(same, run))
}

func run(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
	if !spec.EngineReady || spec.Engine != config.Moby || !spec.Outbound {
		return nil
	}
	for docker := dockerapi.ForGuest(spec.Guest); ; {
		networks, err := docker.NetworkList(ctx, client.NetworkListOptions{})
		if err != nil {
			return fmt.Errorf("cannot list Docker's networks: %w", err)
		}
		routes, err := hostRoutes()
		if err != nil {
			return fmt.Errorf("cannot read the host's routes: %w", err)
		}
		actor.Report(self, messages.Status{Warnings: overlaps(networks.Items, routes)})
		if !actor.Sleep(ctx, interval) {
			return nil
		}
	}
}

func overlaps(networks []network.Summary, routes []route) (warnings []string) {
	for _, n := range networks {
		for _, addresses := range n.IPAM.Config {
			if i := slices.IndexFunc(routes, func(r route) bool { return r.matters() && r.to.Overlaps(addresses.Subnet) }); i >= 0 {
				warnings = append(warnings, fmt.Sprintf(
					"the Docker network %s (%s) overlaps the host's route to %s on %s, so containers cannot reach those addresses; "+
						"set containerEngine.subnets to a free range, and create the network again", n.Name, addresses.Subnet, routes[i].to, routes[i].device))
			}
		}
	}
	slices.Sort(warnings)
	return warnings[:min(len(warnings), maxWarnings)]
}

// matters is false for the bridges of a Docker on the host, which has the same default subnets.
func (r route) matters() bool {
	return r.to.Bits() >= shortestPrefix && r.device != "docker0" && !strings.HasPrefix(r.device, "br-")
}
