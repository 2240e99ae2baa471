// Package vm is the actor that owns the instance on disk, and supervises what runs on it.
//
// It receives a VMSpec and reports a VMStatus. Its hostagent and ssh-forwarder
// exist only while the VM should run. A crash of it costs the open streams: QEMU
// stays, and the successor adopts it.
package vm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"example.com/rd/actors/internal/forwarder"
	"example.com/rd/actors/internal/hostagent"
	"example.com/rd/actors/internal/logrotator"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// repairPause is the wait before a failed repair of a VM that had been running is tried again.
const repairPause = 15 * time.Second

// Instance is the part of *lima.Instance that this actor uses.
type Instance interface {
	Created() bool
	Prepare(context.Context, lima.Preparation) (lima.Prepared, error)
	Halt(context.Context) error
	Delete(context.Context) error
}

// VM is the actor's worker.
type VM struct {
	Instance Instance
	// Hostagent and Forwarder are added to run a guest.
	Hostagent, Forwarder supervisor.Spec

	self       *supervisor.Self
	state      state
	cancelTask context.CancelFunc
	status     messages.VMStatus
}

type (
	stageReached string
	taskDone     struct {
		generation int64
		prepared   lima.Prepared
		created    bool
		err        error
	}
	repairDue struct{}
)

// Start implements supervisor.Worker.
func (v *VM) Start(_ context.Context, self *supervisor.Self) error {
	v.self = self
	v.state = state{created: v.Instance.Created(), parked: map[string]error{}}
	v.status.Created.Type, v.status.Running.Type = control.Created, control.Running
	return nil
}

// Receive implements supervisor.Worker.
func (v *VM) Receive(msg supervisor.Message) error {
	s := &v.state
	switch msg := msg.(type) {
	case messages.VMSpec:
		s.setSpec(msg)
		limits := msg.Settings.Supervisor
		v.self.SetIntensity(supervisor.Intensity{MaxRestarts: limits.MaxRestarts, Period: limits.Period})
	case stageReached:
		s.stage = string(msg)
	case taskDone:
		v.cancelTask()
		s.finishTask(msg)
		if msg.err != nil && s.wasUp {
			v.self.SendAfter(repairPause, repairDue{})
		}
	case repairDue:
		s.taskFailure = nil
	case hostagent.Status:
		s.setAgent(msg)
	case forwarder.Status:
		s.setLink(msg)
	case supervisor.Event:
		s.childEvent(path.Base(msg.Path), msg)
	}
	if s.spec != nil {
		v.act(s.next())
		v.instruct()
		v.report()
	}
	return nil
}

// Stop implements supervisor.Worker. It covers a QEMU whose hostagent actor is down.
func (v *VM) Stop(ctx context.Context, reason supervisor.StopReason) error {
	if reason != supervisor.ReasonShutdown {
		return nil
	}
	return v.Instance.Halt(ctx)
}

func (v *VM) act(next action) {
	s := &v.state
	switch next {
	case wait:
	case cancelTask:
		v.cancelTask()
	case prepare:
		s.beginPreparing()
		p := lima.Preparation{
			Hardware: s.hardware, RebuildSystem: s.shouldRebuild(),
			Stage: func(stage string) { v.self.Send(stageReached(stage)) },
		}
		v.begin(prepare, func(ctx context.Context) (lima.Prepared, error) { return v.Instance.Prepare(ctx, p) })
	case halt:
		v.begin(halt, func(ctx context.Context) (lima.Prepared, error) { return lima.Prepared{}, v.Instance.Halt(ctx) })
	case remove:
		v.begin(remove, func(ctx context.Context) (lima.Prepared, error) { return lima.Prepared{}, v.Instance.Delete(ctx) })
	case addChildren:
		s.children = present
		v.self.Add(v.Hostagent)
		v.self.Add(v.Forwarder)
	case removeChildren:
		s.children = leaving
		v.self.Remove(messages.Hostagent, messages.SSHForwarder)
	}
}

func (v *VM) begin(task action, work func(context.Context) (lima.Prepared, error)) {
	v.state.task, v.state.taskDeleteAt = task, v.state.spec.DeleteAt
	generation := v.state.spec.Generation
	wanted, cancel := context.WithCancel(context.Background())
	v.cancelTask = cancel
	v.self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, cancel)()
		prepared, err := work(wanted)
		if wanted.Err() != nil {
			err = errCancelled
		}
		v.self.Send(taskDone{generation: generation, prepared: prepared, created: v.Instance.Created(), err: err})
		return nil
	})
}

var errCancelled = errors.New("cancelled")

// instruct tells every child its whole desired state. Saying it again is harmless.
func (v *VM) instruct() {
	s := &v.state
	v.self.SendChild(messages.LogRotator, logrotator.Spec(s.spec.Settings.Logs))
	if s.children != present {
		return
	}
	if s.prepared {
		v.self.SendChild(messages.Hostagent, hostagent.Spec{Life: s.agent.Life})
	}
	var link forwarder.Spec
	if s.boot != "" {
		link = forwarder.Spec{Boot: s.boot, Address: s.address, Login: s.login, SSHAgent: s.spec.Settings.Network.SSHAgent}
	}
	v.self.SendChild(messages.SSHForwarder, link)
}

func (v *VM) report() {
	s, now := &v.state, time.Now()
	v.status = messages.VMStatus{
		Generation: s.spec.Generation,
		Created:    s.createdFinding().After(v.status.Created, s.spec.Generation, now),
		Running:    s.runningFinding().After(v.status.Running, s.spec.Generation, now),
		Guest:      s.guest(),
		DeletedAt:  s.deletedAt,
		Failure:    s.failure(),
	}
	if s.spec.Running {
		v.status.Shares, v.status.Warnings = s.shares, s.warnings
	}
	v.self.SendParent(v.status)
}

func bootOf(m lima.Machine) string { return fmt.Sprint(m.QEMU) }
