// Package ports is the actor that owns the ports on the host that lead into the guest: those
// that containers and Kubernetes services publish, and those of servers on the guest's own network.
//
// It receives a ServiceSpec and reports a PortsStatus, whose Publisher lets the docker-proxy keep
// it in step with clients. While the guest is away the ports stay open, and TCP clients wait. A
// crash of it ends the connections through them.
package ports

import (
	"context"
	"io"
	"net/netip"
	"slices"
	"time"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/actors/internal/lib/helper"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// retryPause is between attempts to open a port that is taken, or to reach a dockerd that is away.
const retryPause = time.Second

// Ports is the actor's worker.
type Ports struct {
	spec  latest.Value[messages.ServiceSpec]
	table *table
	// listing is held from a look at the containers until the table has it, so that no older look overtakes a newer.
	listing chan struct{}
	named   namedAddresses
}

// Start implements supervisor.Worker.
func (p *Ports) Start(ctx context.Context, self *supervisor.Self) error {
	p.spec.Set(messages.ServiceSpec{Generation: messages.NoGeneration})
	p.listing = make(chan struct{}, 1)
	p.table = newTable(ctx, func(status messages.PortsStatus) {
		status.Publisher = p
		actor.Report(self, status)
	})
	self.Defer(p.table.close)

	follow := func(same func(a, b messages.ServiceSpec) bool, work func(context.Context, messages.ServiceSpec)) {
		self.Go(func(ctx context.Context) error {
			p.spec.Follow(ctx, same, work)
			return nil
		})
	}
	follow(sameSpec, p.followDocker)
	follow(sameCluster, func(_ context.Context, spec messages.ServiceSpec) {
		p.table.setCluster(clusterRoutes(spec.ClusterPorts))
	})
	follow(messages.ServiceSpec.SameGuest, p.followServers)
	follow(messages.ServiceSpec.SameGuest, func(ctx context.Context, spec messages.ServiceSpec) { p.table.datagrams.run(ctx, spec.Guest) })
	self.Go(func(ctx context.Context) error {
		for actor.Sleep(ctx, retryPause) {
			p.table.retry()
		}
		return nil
	})
	return nil
}

// Receive implements supervisor.Worker.
func (p *Ports) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ServiceSpec); ok {
		p.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Ports) Stop(context.Context, supervisor.StopReason) error { return nil }

func sameSpec(a, b messages.ServiceSpec) bool {
	return a.Generation == b.Generation && a.Running == b.Running && a.Guest == b.Guest
}

func sameCluster(a, b messages.ServiceSpec) bool { return slices.Equal(a.ClusterPorts, b.ClusterPorts) }

func (p *Ports) followDocker(ctx context.Context, spec messages.ServiceSpec) {
	p.table.follow(spec)
	if spec.Guest == nil || spec.Engine != config.Moby {
		return
	}
	changed := make(chan struct{}, 1)
	note := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	go func() {
		for again := true; again; again = actor.Sleep(ctx, retryPause) {
			_ = dockerapi.In(spec.Guest).Watch(ctx, note) // a dockerd that is away is the concern of the engine
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		if p.look(ctx, spec) != nil && actor.Sleep(ctx, retryPause) {
			note()
		}
	}
}

func (p *Ports) look(ctx context.Context, spec messages.ServiceSpec) error {
	select {
	case p.listing <- struct{}{}:
		defer func() { <-p.listing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	published, err := p.named.routes(ctx, dockerapi.In(spec.Guest))
	if err != nil {
		return err
	}
	return p.table.setPublished(spec, published)
}

func (p *Ports) followServers(ctx context.Context, spec messages.ServiceSpec) {
	helper.Keep(ctx, spec.Guest, "listeners.pl", func(_ context.Context, pipes io.ReadWriter) {
		for lines := range guestscript.Blocks(pipes) {
			p.table.setServers(spec.Guest, serverRoutes(lines))
		}
	})
}

// Admit implements messages.Publisher.
func (p *Ports) Admit(ports []messages.HostPort) error {
	for _, port := range ports {
		if err := p.table.try(route{protocol: port.Protocol, host: netip.AddrPortFrom(port.Address, port.Port)}); err != nil {
			return err
		}
	}
	return nil
}

// Publish implements messages.Publisher.
func (p *Ports) Publish(ctx context.Context, containerID string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.table.life, cancel)()
	for {
		spec, _ := p.spec.Get()
		if spec.Generation != messages.NoGeneration && (!spec.Running || spec.Engine != config.Moby) {
			return nil
		}
		if spec.Guest != nil && p.look(ctx, spec) == nil {
			return p.table.problemOf(containerID)
		}
		if !actor.Sleep(ctx, retryPause/10) {
			return ctx.Err()
		}
	}
}
