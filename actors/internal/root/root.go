// Package root is the actor at the top of the tree. It stands for the daemon and
// its heart, and holds the guest's lease for as long as the daemon lives.
//
// It receives the app's status and passes it to control. A crash of it ends the daemon.
package root

import (
	"context"
	"time"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// Root is the actor's worker.
type Root struct {
	Processes []supervisor.Process
	HoldLease func(context.Context)
	History   *History

	self   *supervisor.Self
	status control.Status
	heard  bool
	limits config.Supervisor
}

type reviveControl struct{}

// Start implements supervisor.Worker.
func (r *Root) Start(_ context.Context, self *supervisor.Self) error {
	r.self = self
	r.status = withoutApp(control.Status{Desired: control.DesiredStopped}, messages.Unsure(messages.ReasonStarting, ""))
	self.SetProcesses(r.Processes...)
	self.Go(func(ctx context.Context) error {
		r.HoldLease(ctx)
		return nil
	})
	return nil
}

// Receive implements supervisor.Worker.
func (r *Root) Receive(msg supervisor.Message) error {
	switch msg := msg.(type) {
	case messages.AppStatus:
		r.status, r.heard = msg.Status, true
		if r.limits != msg.Limits {
			r.limits = msg.Limits
			r.self.SetIntensity(supervisor.Intensity{MaxRestarts: r.limits.MaxRestarts, Period: r.limits.Period})
		}
	case supervisor.Event:
		r.childEvent(msg)
	case reviveControl:
		r.self.Go(func(ctx context.Context) error {
			_ = r.self.Tree().Restart(ctx, messages.Control) // fails only when the tree is stopping
			return nil
		})
	}
	// Until the app has spoken there is nothing true to say, and callers wait.
	if r.heard {
		r.self.SendChild(messages.Control, r.status)
		r.History.Status(r.status)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Root) Stop(context.Context, supervisor.StopReason) error { return nil }

func (r *Root) childEvent(event supervisor.Event) {
	switch {
	case event.Path == messages.Control && event.Kind == supervisor.Parked:
		// Nobody could ask for this, with the socket gone.
		r.self.SendAfter(2*time.Second, reviveControl{})
	case event.Path != messages.App || event.Kind == supervisor.Started:
	case event.Kind == supervisor.Parked:
		r.status, r.heard = withoutApp(r.status, messages.Unsure(control.ReasonFailed, messages.Parked(messages.App, event.Err))), true
	default:
		r.status = withoutApp(r.status, messages.Unsure(messages.ReasonStarting, "waiting for the app"))
	}
}

// withoutApp replaces every condition, as none can be vouched for.
func withoutApp(last control.Status, finding messages.Finding) control.Status {
	status := control.Status{Generation: last.Generation, Desired: last.Desired, Warnings: []string{}}
	for _, t := range messages.ConditionTypes() {
		before := last.Condition(t)
		status.Conditions = append(status.Conditions, finding.After(before, before.ObservedGeneration, time.Now()))
	}
	return status
}
