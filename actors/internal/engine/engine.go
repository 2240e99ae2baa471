// Package engine is the actor that watches the container engine in the guest, repairs it, and keeps its Docker context.
//
// It receives an EngineSpec and reports an EngineStatus. It crashes when dockerd
// dies or hangs, so that the tree shows it. That costs no container, and a crash
// of its own costs nothing.
package engine

import (
	"context"
	"time"

	"example.com/rd/actors/internal/dockercontext"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// Engine is the actor's worker.
type Engine struct {
	Context dockercontext.Context

	self      *supervisor.Self
	spec      messages.EngineSpec
	stopProbe context.CancelFunc
	finding   messages.Finding
	ready     control.Condition
	listed    listed
	listing   bool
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
		if msg != e.spec {
			e.follow(msg)
		}
	case probed:
		if msg.spec == e.spec && (msg.finding != e.finding || e.ready.ObservedGeneration != e.spec.Generation) {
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
	sameGuest := spec.Guest == e.spec.Guest
	e.spec = spec
	switch {
	case !spec.Running:
		e.report(messages.No(messages.ReasonStopped, ""))
		return
	case spec.Guest == nil:
		e.report(messages.No(messages.ReasonWaitingForVM, "waiting for the VM"))
		return
	case !sameGuest:
		e.report(silent(false))
	}

	wanted, cancel := context.WithCancel(context.Background())
	e.stopProbe = cancel
	p := &prober{guest: spec.Guest, answered: e.ready.Status == control.True, report: func(f messages.Finding) { e.self.Send(probed{spec, f}) }}
	e.self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, cancel)()
		if err := p.run(wanted); wanted.Err() == nil {
			return err
		}
		return nil
	})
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
	blocked := e.finding.Reason == messages.ReasonDataDiskDamaged || e.finding.Reason == control.ReasonFailed
	e.self.SendParent(messages.EngineStatus{Ready: e.ready, Blocked: blocked, Warnings: e.listed.warnings})
}
