// Package app is the actor that owns the desired state, and turns its children's reports into conditions.
//
// It receives a Request and reports an AppStatus. Every request that it has
// accepted is on disk, so a crash of it costs the open streams and not the guest.
package app

import (
	"context"
	"errors"
	"path"
	"reflect"
	"slices"
	"time"

	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// maxQueued is how many requests may wait for their turn.
const maxQueued = 64

// ErrBusy refuses a request past maxQueued.
var ErrBusy = errors.New("too many requests are waiting; try again")

// App is the actor's worker.
type App struct {
	Ledger Ledger

	self     *supervisor.Self
	observed observed
	status   control.Status
	// The first of the queue is being written to the ledger, if writing is set.
	queue   []messages.Request
	writing bool
}

type written struct {
	desired Desired
	err     error
}

// Start implements supervisor.Worker.
func (a *App) Start(_ context.Context, self *supervisor.Self) error {
	desired, err := a.Ledger.Open()
	a.self, a.observed = self, observed{desired: desired, parked: map[string]error{}, up: map[string]bool{}}
	if err == nil {
		a.setLimits()
	}
	return err
}

// Receive implements supervisor.Worker.
func (a *App) Receive(msg supervisor.Message) error {
	o := &a.observed
	var reply func()
	switch msg := msg.(type) {
	case messages.Request:
		if len(a.queue) >= maxQueued {
			msg.Reply <- messages.Reply{Err: ErrBusy}
			return nil
		}
		a.queue = append(a.queue, msg)
	case written:
		request := a.queue[0]
		a.queue, a.writing = a.queue[1:], false
		o.setDesired(msg.desired)
		a.setLimits()
		reply = func() { request.Reply <- messages.Reply{Generation: msg.desired.Generation, Err: msg.err} }
	case messages.VMStatus:
		o.vm = &msg
	case messages.EngineStatus:
		o.engine = &msg
	case supervisor.Event:
		o.childEvent(path.Base(msg.Path), msg)
	}

	a.writeNext()
	a.instruct()
	a.status = o.status(a.status, time.Now())
	a.self.SendParent(messages.AppStatus{Status: a.status, Limits: o.desired.Settings.Supervisor})
	if reply != nil {
		reply()
	}
	return nil
}

// Stop implements supervisor.Worker.
func (a *App) Stop(context.Context, supervisor.StopReason) error {
	for _, request := range a.queue {
		request.Reply <- messages.Reply{Err: supervisor.ErrNotRunning}
	}
	return nil
}

func (a *App) setLimits() {
	limits := a.observed.desired.Settings.Supervisor
	a.self.SetIntensity(supervisor.Intensity{MaxRestarts: limits.MaxRestarts, Period: limits.Period})
}

// writeNext takes requests one at a time, so the last to arrive wins.
func (a *App) writeNext() {
	if a.writing {
		return
	}
	o := &a.observed
	if o.deleteConfirmed() {
		a.queue = slices.Insert(a.queue, 0, messages.Request{Change: Deleted, Reply: make(chan messages.Reply, 1)})
	}
	if len(a.queue) == 0 {
		return
	}
	a.writing = true
	from, change := o.desired, a.queue[0].Change
	a.self.Go(func(context.Context) error {
		desired, err := a.Ledger.Apply(from, change)
		a.self.Send(written{desired, err})
		return nil
	})
}

// instruct sends each child its spec. The vm answers every one, so it gets only those that are new to it.
func (a *App) instruct() {
	o := &a.observed
	if spec := o.vmSpec(); o.up[messages.VM] && (o.toldVM == nil || !reflect.DeepEqual(*o.toldVM, spec)) {
		o.toldVM = &spec
		a.self.SendChild(messages.VM, spec)
	}
	a.self.SendChild(messages.Engine, o.engineSpec())
	a.self.SendChild(messages.DockerProxy, o.proxySpec())
}
