// Package containerports is the actor that follows dockerd's events, and has the containers' ports listed after each.
//
// It receives a JobSpec, and gives what it finds to that spec's Lister. A crash of it closes no
// port. It only delays the changes that no client asked for, such as after a container has exited.
package containerports

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// engineGrace is how long the engine actor gets to notice that dockerd has gone.
	engineGrace = 3 * time.Second
	// awayInterval is between attempts to reach a dockerd that is away.
	awayInterval = time.Second
)

// JobSpec goes from the ports actor to this one.
type JobSpec struct {
	messages.ServiceSpec
	Lister *Lister
}

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.ContainerPorts, func() supervisor.Worker {
		w := new(worker)
		w.Worker = actor.Job(func(a, b JobSpec) bool { return a.SameGeneration(b.ServiceSpec) }, w.run)()
		return w
	})
}

// worker is a job whose run outlasts a change of EngineReady, as that is also false while a busy dockerd is slow to answer.
type worker struct {
	supervisor.Worker
	engineReady latest.Value[bool]
}

func (w *worker) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(JobSpec); ok {
		w.engineReady.Set(spec.EngineReady)
	}
	return w.Worker.Receive(msg)
}

// run fails only while the engine is ready. A dockerd that is away is counted and shown by the engine actor.
// It may come back without that actor saying so, as when new settings were refused, so run polls for it.
func (w *worker) run(ctx context.Context, _ *supervisor.Self, spec JobSpec) error {
	if spec.Guest == nil || spec.Engine != config.Moby {
		return nil
	}
	for {
		wasReady, _ := w.engineReady.Get()
		err := follow(ctx, spec)
		if wasReady && w.staysReady(ctx) || !actor.Sleep(ctx, awayInterval) {
			return err
		}
	}
}

func (w *worker) staysReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, engineGrace)
	defer cancel()
	_, err := w.engineReady.Await(ctx, func(ready bool) bool { return !ready })
	return err != nil
}

// follow refreshes the ports once it has subscribed, and after each event that may change them, until either fails.
func follow(ctx context.Context, spec JobSpec) error {
	group, ctx := errgroup.WithContext(ctx)
	// dockerd answers before it subscribes. Asking for past events too closes that gap.
	events := dockerapi.ForGuest(spec.Guest).Events(ctx, client.EventsListOptions{
		// The last three are for a swarm's services, and for leaving the swarm.
		Since: "1", Filters: client.Filters{}.Add("event", "start", "die", "rename", "connect", "disconnect", "update", "remove", "reload"),
	})
	// All events that arrive during one refresh lead to one more.
	changed := make(chan struct{}, 1)
	group.Go(func() error {
		defer close(changed)
		for {
			select {
			case changed <- struct{}{}:
			default:
			}
			select {
			case <-events.Messages:
			case err := <-events.Err:
				return fmt.Errorf("lost dockerd's events: %w", err)
			}
		}
	})
	group.Go(func() error {
		for range changed {
			if err := spec.Lister.Refresh(ctx, spec.ServiceSpec); err != nil {
				return err
			}
			if err := spec.Lister.refreshServices(ctx, spec.ServiceSpec); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
