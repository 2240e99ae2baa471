package ports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"

	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// maxWarnings keeps a range that is taken from filling the status.
const maxWarnings = 5

var errOutdated = errors.New("the guest or the settings have changed")

// endpoint is a port of the host.
type endpoint struct {
	protocol control.Protocol
	address  netip.AddrPort
}

// destinations say where each open port leads. A target means something only in the guest that it was found in.
type destinations map[endpoint]destination

type destination struct {
	guest  messages.Guest
	target netip.AddrPort
}

// table keeps the host's ports as the routes say. It is safe in any goroutine.
type table struct {
	life      context.Context
	report    func(messages.PortsStatus)
	leadsTo   latest.Value[destinations]
	datagrams *datagrams

	mu   sync.Mutex
	spec messages.ServiceSpec
	// Each list of routes stays while the guest is away, with the guest that it was found in.
	published, servers     []route
	publishedIn, serversIn messages.Guest
	// The cluster's addresses hold in any guest.
	cluster []route
	// complete is the latest spec for which dockerd's ports are known.
	complete messages.ServiceSpec
	open     map[endpoint]io.Closer
	problems []problem
	reported *messages.PortsStatus
}

type problem struct {
	error
	route route
}

func newTable(life context.Context, report func(messages.PortsStatus)) *table {
	t := &table{life: life, report: report, open: map[endpoint]io.Closer{}}
	t.complete.Generation, t.datagrams = messages.NoGeneration, newDatagrams(&t.leadsTo)
	return t
}

func (t *table) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	t.reconcile()
}

func (t *table) follow(spec messages.ServiceSpec) {
	t.change(func() {
		if t.spec = spec; !spec.Running {
			t.servers = nil
		}
		if !spec.Running || spec.Engine != config.Moby {
			t.published, t.complete = nil, spec
		}
	})
}

func (t *table) setPublished(spec messages.ServiceSpec, routes []route) (err error) {
	t.change(func() {
		if err = errOutdated; sameSpec(spec, t.spec) {
			t.published, t.publishedIn, t.complete, err = routes, spec.Guest, spec, nil
		}
	})
	return err
}

func (t *table) setServers(guest messages.Guest, routes []route) {
	t.change(func() {
		if t.spec.Running {
			t.servers, t.serversIn = routes, guest
		}
	})
}

func (t *table) setCluster(routes []route) { t.change(func() { t.cluster = routes }) }

func (t *table) retry() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.problems) > 0 {
		t.reconcile()
	}
}

// close needs life to have ended, after which nothing opens.
func (t *table) close() { t.change(func() {}) }

func (t *table) endpointOf(r route) endpoint {
	address := r.host.Addr()
	if !address.IsValid() {
		address, _ = netip.ParseAddr(cmp.Or(t.spec.BindAddress, config.Defaults().Network.BindAddress)) // the settings were checked
	}
	return endpoint{r.protocol, netip.AddrPortFrom(address, r.host.Port())}
}

// try leaves a port that is ours to dockerd, which knows which container has it.
func (t *table) try(r route) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.endpointOf(r)
	if i := slices.IndexFunc(t.cluster, func(c route) bool { return t.endpointOf(c) == e }); i >= 0 {
		return fmt.Errorf("port %s/%s is taken by the Kubernetes service %s; publish another port", e.address, e.protocol, t.cluster[i].service)
	}
	for ours := range t.open {
		if ours.protocol == e.protocol && ours.address.Port() == e.address.Port() {
			return nil
		}
	}
	return probe(e)
}

func (t *table) problemOf(containerID string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.problems, func(p problem) bool { return containerID != "" && p.route.containerID == containerID }); i >= 0 {
		return t.problems[i].error
	}
	return t.life.Err()
}

// wanted gives a port that two routes ask for to the first.
func (t *table) wanted() (map[endpoint]route, destinations) {
	routes, leadsTo := map[endpoint]route{}, destinations{}
	if t.life.Err() != nil {
		return routes, leadsTo
	}
	add := func(list []route, foundIn messages.Guest) {
		if foundIn != t.spec.Guest {
			foundIn = nil
		}
		for _, r := range list {
			if e := t.endpointOf(r); !routes[e].target.IsValid() {
				routes[e], leadsTo[e] = r, destination{foundIn, r.target}
			}
		}
	}
	add(t.published, t.publishedIn)
	add(t.cluster, t.spec.Guest)
	add(t.servers, t.serversIn)
	return routes, leadsTo
}

func (t *table) reconcile() {
	routes, leadsTo := t.wanted()
	t.leadsTo.Set(leadsTo)
	for e, listener := range t.open {
		if _, wanted := routes[e]; !wanted {
			listener.Close()
			delete(t.open, e)
		}
	}

	status := messages.PortsStatus{Status: messages.Status{Generation: t.complete.Generation, Guest: t.complete.Guest}}
	t.problems = nil
	for _, e := range slices.SortedFunc(maps.Keys(routes), func(a, b endpoint) int {
		return cmp.Or(cmp.Compare(a.protocol, b.protocol), a.address.Compare(b.address))
	}) {
		r := routes[e]
		if t.open[e] == nil {
			listener, err := t.listen(e)
			if err != nil {
				t.problems = append(t.problems, problem{err, r})
				continue
			}
			t.open[e] = listener
		}
		status.Forwards = append(status.Forwards, control.Forward{
			Protocol: e.protocol, Address: e.address.Addr().String(), Port: int(e.address.Port()),
			Container: r.container, Service: r.service, TargetPort: int(r.serverPort),
		})
	}
	status.Warnings = warnings(t.problems)
	if r := t.reported; r == nil || r.Generation != status.Generation || r.Guest != status.Guest ||
		!reflect.DeepEqual(r.Forwards, status.Forwards) || !slices.Equal(r.Warnings, status.Warnings) {
		t.reported = &status
		t.report(status)
	}
}

func warnings(problems []problem) (lines []string) {
	for _, p := range problems[:min(len(problems), maxWarnings)] {
		lines = append(lines, fmt.Sprintf("%s is out of reach: %v. rd keeps trying", cmp.Or(p.route.container, p.route.service, "a server in the guest"), p.error))
	}
	if more := len(problems) - maxWarnings; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more ports cannot be opened", more))
	}
	return lines
}
