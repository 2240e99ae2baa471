// Package root is the actor at the top of the tree. It stands for the daemon and
// its heart, and holds the guest's lease for as long as the daemon lives.
//
// It passes what each child reports to the sibling that needs it, and says it again
// to one that has restarted. A crash of it ends the daemon.
package root

import (
	"context"
	"reflect"
	"slices"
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
	// inForce is the rd.toml that the app last had.
	inForce string
	// The latest of each, or nil.
	edited          *messages.Edited
	processesSpec   *messages.ProcessesSpec
	processesStatus *messages.ProcessesStatus
	parked          map[string]error
}

type reviveControl struct{}

// Start implements supervisor.Worker.
func (r *Root) Start(_ context.Context, self *supervisor.Self) error {
	r.self, r.parked = self, map[string]error{}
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
		r.status, r.inForce, r.heard = msg.Status, msg.SettingsText, true
		// Each spec is answered, and the app reports after each answer, so only a new one is passed on.
		if spec := msg.Processes; !reflect.DeepEqual(r.processesSpec, &spec) {
			r.processesSpec = &spec
			r.self.SetIntensity(supervisor.Intensity{MaxRestarts: spec.Limits.MaxRestarts, Period: spec.Limits.Period})
			r.self.SendChild(messages.Processes, spec)
		}
	case messages.ProcessesStatus:
		r.passOn(msg)
	case messages.Edited:
		r.edited = &msg
		r.self.SendChild(messages.App, msg)
		// A request may have applied this edit before the watcher found it quiet.
		if r.parked[messages.App] != nil && (config.Source{Data: msg.Data}).Text() != r.inForce {
			r.restart(messages.App)
		}
	case supervisor.Event:
		r.childEvent(msg)
	case reviveControl:
		r.restart(messages.Control)
	}
	// Until the app has spoken there is nothing true to say, and callers wait.
	if r.heard {
		status := r.status
		if cause := r.parked[messages.ConfigWatcher]; cause != nil {
			status.Warnings = append(slices.Clip(status.Warnings), messages.Parked(messages.ConfigWatcher, cause))
		}
		r.self.SendChild(messages.Control, status)
		r.History.Status(status)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Root) Stop(context.Context, supervisor.StopReason) error { return nil }

func (r *Root) restart(child string) {
	r.self.Go(func(ctx context.Context) error {
		_ = r.self.Tree().Restart(ctx, child) // fails only when the tree is stopping
		return nil
	})
}

func (r *Root) passOn(status messages.ProcessesStatus) {
	r.processesStatus = &status
	r.self.SendChild(messages.App, status)
}

func (r *Root) childEvent(event supervisor.Event) {
	if r.parked[event.Path] = nil; event.Kind == supervisor.Parked {
		r.parked[event.Path] = event.Err
	}
	switch event.Path {
	case messages.Control:
		if event.Kind == supervisor.Parked {
			// Nobody could ask for this, with the socket gone.
			r.self.SendAfter(2*time.Second, reviveControl{})
		}
	case messages.App:
		r.appEvent(event)
	case messages.Processes:
		r.processesEvent(event)
	}
}

func (r *Root) appEvent(event supervisor.Event) {
	switch event.Kind {
	case supervisor.Started:
		repeat(r.self, messages.App, r.edited)
		repeat(r.self, messages.App, r.processesStatus)
	case supervisor.Parked:
		r.status, r.heard = withoutApp(r.status, messages.Unsure(control.ReasonFailed, messages.Parked(messages.App, event.Err))), true
	default:
		r.status = withoutApp(r.status, messages.Unsure(messages.ReasonStarting, "waiting for the app"))
	}
}

func (r *Root) processesEvent(event supervisor.Event) {
	switch event.Kind {
	case supervisor.Started:
		repeat(r.self, messages.Processes, r.processesSpec)
	case supervisor.Parked:
		r.passOn(messages.ProcessesStatus{Generation: messages.NoGeneration, Failure: messages.Parked(messages.Processes, event.Err)})
	default:
		r.passOn(messages.ProcessesStatus{Generation: messages.NoGeneration})
	}
}

func repeat[T supervisor.Message](self *supervisor.Self, child string, latest *T) {
	if latest != nil {
		self.SendChild(child, *latest)
	}
}

// withoutApp replaces every condition, as none can be vouched for.
func withoutApp(last control.Status, finding messages.Finding) control.Status {
	status := messages.NewStatus(last.Generation, last.Desired == control.DesiredRunning)
	for _, t := range messages.ConditionTypes() {
		before := last.Condition(t)
		status.Conditions = append(status.Conditions, finding.After(before, before.ObservedGeneration, time.Now()))
	}
	return status
}
