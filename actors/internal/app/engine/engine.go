// Package engine is the actor that sets up the container engine in the guest, watches and repairs it, and keeps its Docker context.
//
// It receives an EngineSpec and reports an EngineStatus. It crashes when the engine
// dies or hangs, so that the tree shows it. That costs no container, and a crash
// of its own costs nothing.
package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/dockercontext"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// Engine is the actor's worker.
type Engine struct {
	Paths   paths.Paths
	Context dockercontext.Context

	self      *supervisor.Self
	spec      messages.EngineSpec
	stopProbe context.CancelFunc
	finding   messages.Finding
	ready     control.Condition
	listed    listed
	listing   bool
	// inForce is the stamp of the setup that this guest is known to have, or empty.
	inForce string
}

// applied reports a setup that the guest has taken for a spec.
type applied struct {
	spec  messages.EngineSpec
	stamp string
}

// probed is a probe's finding, with the spec that the probe was started for.
type probed struct {
	spec    messages.EngineSpec
	finding messages.Finding
}

// Start implements supervisor.Worker.
func (e *Engine) Start(_ context.Context, self *supervisor.Self) error {
	e.self, e.stopProbe = self, func() {}
	e.spec.Generation, e.ready.Type = messages.NoGeneration, control.ContainerEngineReady
	return nil
}

// Receive implements supervisor.Worker.
func (e *Engine) Receive(msg supervisor.Message) error {
	switch msg := msg.(type) {
	case messages.EngineSpec:
		if !msg.Same(e.spec) {
			e.follow(msg)
		}
	case applied:
		if msg.spec.Same(e.spec) {
			e.inForce = msg.stamp
		}
	case probed:
		if msg.spec.Same(e.spec) && (msg.finding != e.finding || e.ready.ObservedGeneration != e.spec.Generation) {
			e.report(msg.finding)
		}
	case listed:
		e.listed, e.listing = msg, false
		e.tellParent()
	}
	return nil
}

// Stop implements supervisor.Worker.
func (e *Engine) Stop(context.Context, supervisor.StopReason) error {
	e.stopProbe()
	return nil
}

// follow probes afresh for each generation, so that "ready" is newer than the request that waits for it.
func (e *Engine) follow(spec messages.EngineSpec) {
	e.stopProbe()
	sameGuest, inForce := spec.Guest == e.spec.Guest, e.inForce
	e.spec, e.inForce = spec, ""
	p := &prober{daemon: daemons[spec.Settings.Engine.Name], guest: spec.Guest, report: func(f messages.Finding) { e.self.Send(probed{spec, f}) }}
	switch {
	case !spec.Running:
		e.report(messages.No(messages.ReasonStopped, ""))
		return
	case spec.Guest == nil:
		e.report(messages.No(messages.ReasonWaitingForVM, "waiting for the VM"))
		return
	case !sameGuest:
		e.report(p.silent(false))
	}

	wanted, cancel := context.WithCancel(context.Background())
	e.stopProbe = cancel
	p.answered = e.ready.Status == control.True
	e.self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, cancel)()
		if !sameGuest {
			inForce = stampIn(wanted, spec.Guest)
		}
		if !e.setUp(wanted, spec, inForce, p) {
			return nil
		}
		if err := p.run(wanted); wanted.Err() == nil {
			return err
		}
		return nil
	})
}

// setUp reports whether the guest has the settings.
func (e *Engine) setUp(ctx context.Context, spec messages.EngineSpec, inForce string, p *prober) bool {
	s, err := setupFor(spec.Settings, e.Paths, os.Getenv)
	if err != nil {
		p.report(messages.No(messages.ReasonInvalidSettings, err.Error()))
		return false
	}
	for failures := 0; s.wholeStamp() != inForce; failures++ {
		if p.answered = false; failures == 0 {
			p.report(p.silent(false))
		}
		err := s.apply(ctx, spec.Guest)
		if err == nil {
			break
		}
		if _, invalid := errors.AsType[refused](err); invalid {
			p.report(messages.No(messages.ReasonInvalidSettings, err.Error()))
			return false
		}
		if _, ran := errors.AsType[*messages.ExitError](err); ran && failures >= failedStarts {
			p.report(messages.No(control.ReasonFailed, "the guest cannot set the engine up: "+err.Error()+". `rd restart` now replaces the system disk, and keeps your data."))
		}
		if !actor.Sleep(ctx, pingInterval) {
			return false
		}
	}
	e.self.Send(applied{spec, s.wholeStamp()})
	return true
}

func (e *Engine) report(finding messages.Finding) {
	e.finding, e.ready = finding, finding.After(e.ready, e.spec.Generation, time.Now())
	e.tellParent()
}

// tellParent waits for the Docker context, so that it is right by the time that a request has settled.
func (e *Engine) tellParent() {
	if due := listingFor(e.spec, e.ready); due.presence != unchanged && due != e.listed.listing {
		e.list(due)
		return
	}
	status := messages.Status{Generation: e.ready.ObservedGeneration, Guest: e.spec.Guest, Warnings: e.listed.warnings}
	if slices.Contains([]control.Reason{messages.ReasonDataDiskDamaged, messages.ReasonInvalidSettings, control.ReasonFailed}, e.finding.Reason) {
		status.Failure = e.finding.Message
	}
	actor.Report(e.self, messages.EngineStatus{Status: status, Ready: e.ready})
}
