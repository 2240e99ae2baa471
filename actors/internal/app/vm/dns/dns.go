// Package dns is the actor that relays the guest's DNS queries to the host's resolvers.
//
// The relay itself is in lima/internal/resolver. The actor owns its port on the host's loopback, unless
// network.outbound is off. It receives a Target and reports nothing. A crash of it loses the queries of that moment.
package dns

import (
	"context"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Target is the guest to serve. It is zero while no guest is up.
type Target struct {
	// Boot differs for each boot of the guest.
	Boot    string
	Machine lima.Machine
}

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.DNS, actor.Job(func(a, b Target) bool { return a.Boot == b.Boot }, run))
}

func run(ctx context.Context, _ *supervisor.Self, target Target) error {
	if target.Boot == "" {
		return nil
	}
	return target.Machine.ServeDNS(ctx)
}
