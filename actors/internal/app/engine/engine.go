// Package engine is the actor that configures the container engine in the guest, watches
// and repairs it, and owns its Docker context on the host.
//
// It receives an EngineSpec and reports an EngineStatus. It crashes when the engine dies or hangs,
// so that the tree shows it. A crash of it ends no container, and its successor only pings again.
package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// Spec describes the actor.
func Spec(paths paths.Paths) supervisor.Spec {
	return actor.Spec(messages.Engine, func() supervisor.Worker { return &worker{paths: paths} })
}

type worker struct {
	paths paths.Paths

	self      *supervisor.Self
	spec      messages.EngineSpec
	stopProbe context.CancelFunc
	finding   messages.Finding
	ready     control.Condition
	// appliedHash is that of the setup which this guest is known to have, or empty.
	appliedHash     string
	lastContext     contextUpdated
	updatingContext bool
}

// applied reports that the guest has accepted the setup for a spec.
type applied struct {
	spec messages.EngineSpec
	hash string
}

// probed is a probe's finding, with the spec that the probe was started for.
type probed struct {
	spec    messages.EngineSpec
	finding messages.Finding
}

func (w *worker) Start(_ context.Context, self *supervisor.Self) error {
	w.self, w.stopProbe = self, func() {}
	w.spec.Generation, w.ready.Type = messages.NoGeneration, control.ContainerEngineReady
	return nil
}

func (w *worker) Receive(msg supervisor.Message) error {
	switch msg := msg.(type) {
	case messages.EngineSpec:
		if !msg.Same(w.spec) {
			w.setSpec(msg)
		}
	case applied:
		if msg.spec.Same(w.spec) {
			w.appliedHash = msg.hash
		}
	case probed:
		if msg.spec.Same(w.spec) && (msg.finding != w.finding || w.ready.ObservedGeneration != w.spec.Generation) {
			w.report(msg.finding)
		}
	case contextUpdated:
		w.lastContext, w.updatingContext = msg, false
		w.sendStatus()
	}
	return nil
}

func (*worker) Stop(context.Context, supervisor.StopReason) error { return nil }

// setSpec starts a new probe for each generation, so that "ready" is newer than the request that waits for it.
func (w *worker) setSpec(spec messages.EngineSpec) {
	w.stopProbe()
	sameGuest, appliedHash := spec.Guest == w.spec.Guest, w.appliedHash
	w.spec, w.appliedHash = spec, ""
	p := &prober{daemon: daemons[spec.Settings.Engine.Name], guest: spec.Guest, report: func(f messages.Finding) { w.self.Send(probed{spec, f}) }}
	switch {
	case !spec.Running:
		w.report(messages.No(messages.ReasonStopped, ""))
		return
	case spec.Guest == nil:
		w.report(messages.No(messages.ReasonWaitingForVM, "waiting for the VM"))
		return
	case !sameGuest:
		w.report(p.notAnswering(false))
	}

	p.answered = w.ready.Status == control.True
	w.stopProbe = actor.Go(w.self, func(ctx context.Context) error {
		if !sameGuest {
			appliedHash = readAppliedHash(ctx, spec.Guest)
		}
		if !w.setUp(ctx, spec, appliedHash, p) {
			return nil
		}
		return p.run(ctx)
	})
}

// setUp gives the guest the settings, and reports whether it has them.
func (w *worker) setUp(ctx context.Context, spec messages.EngineSpec, appliedHash string, p *prober) bool {
	s, err := setupFor(spec.Settings, w.paths, os.Getenv)
	if err != nil {
		p.report(messages.No(messages.ReasonInvalidSettings, err.Error()))
		return false
	}
	for failures := 0; s.fullHash() != appliedHash; failures++ {
		if p.answered = false; failures == 0 {
			p.report(p.notAnswering(false))
		}
		err := s.apply(ctx, spec.Guest)
		if err == nil {
			break
		}
		if _, invalid := errors.AsType[invalidSettings](err); invalid {
			p.report(messages.No(messages.ReasonInvalidSettings, err.Error()))
			return false
		}
		if _, ran := errors.AsType[*messages.ExitError](err); ran && failures >= maxFailedStarts {
			p.report(messages.No(control.ReasonFailed, "the guest cannot set the engine up: "+err.Error()+". `rd restart` now replaces the system disk, and keeps your data."))
		}
		if !actor.Sleep(ctx, pingInterval) {
			return false
		}
	}
	w.self.Send(applied{spec, s.fullHash()})
	return true
}

func (w *worker) report(finding messages.Finding) {
	w.finding, w.ready = finding, finding.After(w.ready, w.spec.Generation, time.Now())
	w.sendStatus()
}

// sendStatus first updates the Docker context, so that it is right by the time that a request has settled.
func (w *worker) sendStatus() {
	if update := contextUpdateFor(w.spec, w.ready); update.action != keepContext && update != w.lastContext.contextUpdate {
		w.updateContext(update)
		return
	}
	status := messages.Status{Generation: w.ready.ObservedGeneration, Guest: w.spec.Guest, Warnings: w.lastContext.warnings}
	if slices.Contains([]control.Reason{messages.ReasonDataDiskDamaged, messages.ReasonInvalidSettings, control.ReasonFailed}, w.finding.Reason) {
		status.Failure = w.finding.Message
	}
	actor.Report(w.self, messages.EngineStatus{Status: status, Ready: w.ready})
}
