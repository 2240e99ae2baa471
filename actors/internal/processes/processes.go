// Package processes is the actor that runs the user's own programs, as one child each.
//
// It receives a ProcessesSpec and reports a ProcessesStatus. A crash of it, or of the
// daemon, ends the programs and their descendants, and its successor starts them afresh.
package processes

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
	"example.com/rd/supervisor/process"
)

// killMargin is the time that a program's actor has past its stopTimeout, to kill it.
const killMargin = 5 * time.Second

// Processes is the actor's worker.
type Processes struct {
	Paths paths.Paths

	self  *supervisor.Self
	state state
	// services is for the programs that wait to restart.
	services latest.Value[messages.Services]
	checking bool
}

type (
	cleared struct{}
	alive   map[string]process.Identity
)

// Start implements supervisor.Worker.
func (p *Processes) Start(_ context.Context, self *supervisor.Self) error {
	p.self, p.state = self, state{members: map[string]*member{}}
	return nil
}

// Receive implements supervisor.Worker.
func (p *Processes) Receive(msg supervisor.Message) error {
	s := &p.state
	switch msg := msg.(type) {
	case messages.ProcessesSpec:
		if s.spec == nil {
			p.clear(msg.Processes)
		}
		isNew := s.spec != nil && s.spec.Generation != msg.Generation
		if s.spec = &msg; isNew {
			p.retry(s.retryMembers())
		}
		p.services.Set(msg.Services)
		actor.SetLimits(p.self, msg.Limits)
	case cleared:
		s.cleared = true
		p.checkSurvivors()
	case supervisor.Event:
		s.childEvent(strings.ToLower(path.Base(msg.Path)), msg)
		if msg.Kind == supervisor.Stopped && msg.Err != nil {
			p.checkSurvivors()
		}
	case alive:
		s.alive, p.checking = msg, false
		// A member's own run is no survivor.
		maps.DeleteFunc(s.alive, func(id string, _ process.Identity) bool { return s.members[id] != nil && s.members[id].hasProcess() })
		if len(s.alive) > 0 {
			p.checkSurvivors()
		}
	}
	if s.spec == nil {
		return nil
	}

	maps.DeleteFunc(s.alive, func(_ string, run process.Identity) bool { return !run.Alive() })
	s.forgetOutdated()
	for _, m := range s.toRemove() {
		m.phase = leaving
		p.self.Remove(m.Name)
	}
	for _, definition := range s.toAdd() {
		s.members[definition.ID()] = &member{Process: definition}
		p.self.Add(p.child(definition))
	}
	actor.Report(p.self, s.status())
	return nil
}

// Stop implements supervisor.Worker.
func (*Processes) Stop(context.Context, supervisor.StopReason) error { return nil }

func (p *Processes) clear(known config.Processes) {
	p.self.Go(func(ctx context.Context) error {
		_ = Clear(ctx, p.Paths, known) // one that survives must not hold up the rest, and gets a warning
		p.self.Send(cleared{})
		return nil
	})
}

// checkSurvivors looks for programs that could not be ended. It waits a moment first, as it is repeated for as long as there are any.
func (p *Processes) checkSurvivors() {
	if p.checking {
		return
	}
	p.checking = true
	p.self.Go(func(ctx context.Context) error {
		if actor.Sleep(ctx, time.Second) {
			p.self.Send(alive(Alive(p.Paths)))
		}
		return nil
	})
}

func (p *Processes) retry(names []string) {
	p.self.Go(func(ctx context.Context) error {
		_ = p.self.Tree().RetryIf(ctx, func(child string) bool { // fails only when this actor is stopping
			return !messages.IsOwn(child) && slices.Contains(names, path.Base(child))
		})
		return nil
	})
}

func (p *Processes) child(definition config.Process) supervisor.Spec {
	starts := 0
	spec := actor.Spec(definition.Name, func() supervisor.Worker {
		w := &program{definition: definition, paths: p.Paths}
		// The program was first added when its needs were met, and its siblings wait for its start.
		if starts++; starts > 1 {
			w.services = &p.services
		}
		return w
	})
	spec.Restart, spec.StopTimeout = supervisor.RestartPolicy(definition.Restart), definition.StopTimeout+killMargin
	return spec
}
