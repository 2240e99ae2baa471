// Package kubernetes is the actor that sets up the cluster in the guest, watches and repairs it, and keeps its kubeconfig.
// It also does for the cluster what a cloud would: volumes, load balancers, and images.
//
// It receives a KubernetesSpec and reports a KubernetesStatus. A crash of it ends the connections to the API, and no pod.
package kubernetes

import (
	"context"
	"reflect"
	"sync"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Kubernetes is the actor's worker.
type Kubernetes struct {
	Paths paths.Paths

	self    *supervisor.Self
	spec    latest.Value[messages.KubernetesSpec]
	gateway gateway

	mu     sync.Mutex
	status messages.KubernetesStatus
}

// Start implements supervisor.Worker.
func (k *Kubernetes) Start(ctx context.Context, self *supervisor.Self) error {
	k.self, k.status.Generation = self, messages.NoGeneration
	k.spec.Set(messages.KubernetesSpec{Generation: messages.NoGeneration})
	k.gateway.life, k.gateway.spec = ctx, &k.spec
	self.Defer(k.gateway.close)
	self.Go(func(ctx context.Context) error {
		k.spec.Follow(ctx, func(a, b messages.KubernetesSpec) bool { return a == b }, func(ctx context.Context, spec messages.KubernetesSpec) {
			if spec.Generation != messages.NoGeneration {
				(&session{Kubernetes: k, spec: spec}).run(ctx)
			}
		})
		return nil
	})
	// Apart from the sessions, so that an edit of some other setting cuts no copy short.
	self.Go(func(ctx context.Context) error {
		k.spec.Follow(ctx, func(a, b messages.KubernetesSpec) bool { return a.Guest == b.Guest && a.Engine == b.Engine }, serveImages)
		return nil
	})
	return nil
}

// Receive implements supervisor.Worker.
func (k *Kubernetes) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.KubernetesSpec); ok {
		k.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Kubernetes) Stop(context.Context, supervisor.StopReason) error { return nil }

// update tells the parent of a change. An edit replaces a list, and never alters it.
func (k *Kubernetes) update(edit func(*messages.KubernetesStatus)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	before := k.status
	edit(&k.status)
	sameGuest := before.Guest == k.status.Guest
	if before.Guest = k.status.Guest; k.status.Generation != messages.NoGeneration && (!sameGuest || !reflect.DeepEqual(before, k.status)) {
		actor.Report(k.self, k.status)
	}
}

func (k *Kubernetes) reported() messages.KubernetesStatus {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.status
}
