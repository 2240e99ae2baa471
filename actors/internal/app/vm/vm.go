// Package vm is the actor that owns the instance on disk, and supervises what runs on it.
//
// It receives a VMSpec and reports a VMStatus. Its hostagent and ssh-forwarder
// exist only while the VM should run and is awake. A crash of it costs the open streams: QEMU
// stays, and the successor adopts it.
package vm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"example.com/rd/actors/internal/app/vm/hostagent"
	"example.com/rd/actors/internal/app/vm/sshforwarder"
	"example.com/rd/actors/internal/lib/activity"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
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
	Stop(ctx context.Context, fastStart bool) (unsaved, err error)
	Idle(context.Context) bool
	CheckSave() error
	Sleep(ctx context.Context, generation int64) error
	SleptAt() int64
	Delete(context.Context) error
}

// VM is the actor's worker.
type VM struct {
	Instance Instance
	Activity *activity.Gate
	// Hostagent and Forwarder are added to run a guest.
	Hostagent, Forwarder supervisor.Spec

	self       *supervisor.Self
	state      state
	cancelTask context.CancelFunc
	status     messages.VMStatus
	vigil      latest.Value[vigil]
}

type (
	stageReached string
	taskDone     struct {
		generation int64
		prepared   lima.Prepared
		unsaved    error
		created    bool
		err        error
	}
	repairDue struct{}
)

// Start implements supervisor.Worker.
func (v *VM) Start(_ context.Context, self *supervisor.Self) error {
	v.self = self
	v.state = state{created: v.Instance.Created(), sleptAt: v.Instance.SleptAt(), parked: map[string]error{}}
	self.Defer(v.Activity.Open)
	self.Go(func(ctx context.Context) error {
		v.vigil.Follow(ctx, func(a, b vigil) bool { return a == b }, v.keep)
		return nil
	})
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
		if msg.err != nil && (s.wasUp || s.woken) {
			v.self.SendAfter(repairPause, repairDue{})
		}
	case repairDue:
		s.taskFailure = nil
	case unused:
		v.doze(msg)
	case used:
		s.wake()
	case hostagent.Status:
		s.setAgent(msg)
	case sshforwarder.Status:
		s.setLink(msg)
	case supervisor.Event:
		s.childEvent(path.Base(msg.Path), msg)
	default:
		return nil
	}
	if s.spec != nil {
		v.act(s.next())
		v.instruct()
		v.report()
	}
	return nil
}

// Stop implements supervisor.Worker. A shutdown may be the host's, so it saves nothing.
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
			Hardware: s.hardware, Settings: s.spec.Settings, RebuildSystem: s.shouldRebuild(),
			Stage: func(stage string) { v.self.Send(stageReached(stage)) },
		}
		v.begin(prepare, func(ctx context.Context, done *taskDone) { done.prepared, done.err = v.Instance.Prepare(ctx, p) })
	case halt:
		fastStart := s.spec.Settings.VM.FastStart
		v.begin(halt, func(ctx context.Context, done *taskDone) { done.unsaved, done.err = v.Instance.Stop(ctx, fastStart) })
	case save:
		v.begin(save, func(ctx context.Context, done *taskDone) { done.err = v.Instance.Sleep(ctx, done.generation) })
	case remove:
		v.begin(remove, func(ctx context.Context, done *taskDone) { done.err = v.Instance.Delete(ctx) })
	case addChildren:
		s.children = present
		v.self.Add(v.Hostagent)
		v.self.Add(v.Forwarder)
	case removeChildren:
		s.children = leaving
		v.self.Remove(messages.Hostagent, messages.SSHForwarder)
	}
}

func (v *VM) begin(task action, work func(context.Context, *taskDone)) {
	v.state.task, v.state.taskDeleteAt = task, v.state.spec.DeleteAt
	done := taskDone{generation: v.state.spec.Generation}
	wanted, cancel := context.WithCancel(context.Background())
	v.cancelTask = cancel
	v.self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, cancel)()
		if work(wanted, &done); wanted.Err() != nil {
			done.err = errCancelled
		}
		done.created = v.Instance.Created()
		v.self.Send(done)
		return nil
	})
}

var errCancelled = errors.New("cancelled")

// instruct tells every child its whole desired state. Saying it again is harmless.
func (v *VM) instruct() {
	s := &v.state
	v.self.SendChild(messages.LogRotator, s.spec.Settings.Logs)
	v.vigil.Set(s.vigil())
	if s.children == absent {
		v.Activity.Open() // no client can meet the old connection now
	}
	// Between the hostagent's end and its own, QEMU would show nowhere else.
	if v.self.SetProcesses(); s.children == absent && s.machine.QEMU.PID != 0 {
		v.self.SetProcesses(supervisor.Process{Name: "qemu", PID: s.machine.QEMU.PID})
	}
	if s.children != present {
		return
	}
	if s.prepared {
		v.self.SendChild(messages.Hostagent, hostagent.Spec{Life: s.agent.Life})
	}
	var link sshforwarder.Spec
	if s.boot != "" {
		link = sshforwarder.Spec{Boot: s.boot, Machine: s.machine, Login: s.login, SSHAgent: s.spec.Settings.Network.SSHAgent}
	}
	v.self.SendChild(messages.SSHForwarder, link)
}

func (v *VM) report() {
	s, now := &v.state, time.Now()
	v.status = messages.VMStatus{
		Status:    messages.Status{Generation: s.spec.Generation, Guest: s.guest(), Failure: s.failure()},
		Created:   s.createdFinding().After(v.status.Created, s.spec.Generation, now),
		Running:   s.runningFinding().After(v.status.Running, s.spec.Generation, now),
		DeletedAt: s.deletedAt,
	}
	if s.spec.Running {
		v.status.Shares, v.status.Warnings = s.shares, s.warnings
	}
	if s.unsaved != "" {
		v.status.Warnings = append(slices.Clip(v.status.Warnings), s.unsaved)
	}
	actor.Report(v.self, v.status)
}

func bootOf(m lima.Machine) string { return fmt.Sprint(m.QEMU) }
