// Package controllers is the actor that groups the jobs that a cloud provider would do for the cluster. Neither needs the other.
//
// It owns nothing. It passes each ClusterSpec on to its children and reports their merged
// status as a ServicesStatus. A crash of it restarts them, and closes no port.
package controllers

import (
	"context"

	"example.com/rd/actors/internal/app/kubernetes/controllers/services"
	"example.com/rd/actors/internal/app/kubernetes/controllers/volumes"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Spec describes the actor and its children.
func Spec() supervisor.Spec {
	return actor.Spec(messages.ClusterControllers, func() supervisor.Worker { return new(worker) }, services.Spec(), volumes.Spec())
}

type worker struct {
	self     *supervisor.Self
	spec     messages.ClusterSpec
	children actor.Children
}

func (w *worker) Start(_ context.Context, self *supervisor.Self) error {
	w.self = self
	return nil
}

func (w *worker) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ClusterSpec); ok {
		w.spec = spec
		actor.SetLimits(w.self, spec.Limits)
	}
	// A spec gets no answer, as the parent sends one after every report.
	if w.children.Observe(msg) != "" {
		status := messages.ServicesStatus{Status: w.children.Merged()}
		if s := actor.StatusOf[messages.ServicesStatus](&w.children, messages.ClusterServices); s != nil {
			status.Ports = s.Ports
		}
		actor.Report(w.self, status)
	}
	w.children.Send(w.self, w.spec)
	return nil
}

func (*worker) Stop(context.Context, supervisor.StopReason) error { return nil }
