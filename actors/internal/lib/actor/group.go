package actor

import (
	"context"

	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Group returns a worker that passes each ServiceSpec on to its children, and reports their merged status.
func Group() supervisor.Worker { return new(group) }

type group struct {
	self     *supervisor.Self
	spec     *messages.ServiceSpec
	children Children
}

func (g *group) Start(_ context.Context, self *supervisor.Self) error {
	g.self = self
	return nil
}

func (g *group) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ServiceSpec); ok {
		g.spec = &spec
		SetLimits(g.self, spec.Limits)
	}
	// A spec gets no answer, as the app sends one after every report.
	if g.children.Observe(msg) != "" {
		Report(g.self, g.children.Merged())
	}
	if g.spec != nil {
		g.children.Send(g.self, *g.spec)
	}
	return nil
}

func (*group) Stop(context.Context, supervisor.StopReason) error { return nil }
