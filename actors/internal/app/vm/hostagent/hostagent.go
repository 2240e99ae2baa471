// Package hostagent is the actor that owns Lima's hostagent process, and watches QEMU.
//
// It reports a Status, and starts its process when a Permit says that the instance
// is ready for it. A crash of it costs the hostagent alone: QEMU stays for the
// successor to adopt. When QEMU ends, the actor crashes with a *lima.Ended.
package hostagent

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	pingTimeout = 2 * time.Second
	// missedPings is low, as a false alarm costs the guest nothing.
	missedPings = 4
	// startupPings more may be missed before the first answer, for a host that is slow.
	startupPings = 16
)

// Permit lets one run of the actor start its process. Each boot needs its own preparation,
// so a successor must not act on a Permit that was meant for another.
type Permit struct {
	RunID string
}

// Status is all that the actor knows.
type Status struct {
	messages.Status
	// RunID differs for each start of the actor.
	RunID string
	// Machine is zero until QEMU answers.
	Machine lima.Machine
	State   lima.GuestState
}

// Agent is the actor's worker.
type Agent struct {
	Instance lima.Runner
	// Command returns the arguments that run the hostagent.
	Command func() []string
	Log     io.Writer

	self    *supervisor.Self
	runID   string
	begun   bool
	process chan *lima.Hostagent // holds the process, once there is one
}

// Start implements supervisor.Worker.
func (a *Agent) Start(_ context.Context, self *supervisor.Self) error {
	a.self, a.runID, a.process = self, rand.Text(), make(chan *lima.Hostagent, 1)
	actor.Report(self, Status{RunID: a.runID})
	return nil
}

// Receive implements supervisor.Worker.
func (a *Agent) Receive(msg supervisor.Message) error {
	if permit, ok := msg.(Permit); ok && permit.RunID == a.runID && !a.begun {
		a.begun = true
		a.self.Go(a.run)
	}
	return nil
}

// Stop implements supervisor.Worker. It leaves QEMU to the vm, which knows whether to save it or power it off.
func (a *Agent) Stop(context.Context, supervisor.StopReason) error {
	select {
	case process := <-a.process:
		return process.Kill()
	default:
		return nil
	}
}

func (a *Agent) run(ctx context.Context) error {
	// A start writes files, so it waits for disk space. Crashing could park this actor, which alone can resume a paused guest.
	for !a.Instance.HasRoom() {
		actor.Report(a.self, Status{RunID: a.runID, State: lima.GuestState{DiskFull: true}})
		if !actor.Sleep(ctx, time.Second) {
			return nil
		}
	}
	process, err := a.Instance.StartHostagent(a.Command(), a.Log)
	if err != nil {
		return err
	}
	a.process <- process
	owned := []supervisor.Process{{Name: "hostagent", PID: process.PID}}
	a.self.SetProcesses(owned...)
	a.self.Go(func(ctx context.Context) error { return watchProcess(ctx, process) })

	machine, err := process.AwaitMachine(ctx)
	if err != nil {
		return err
	}
	a.self.SetProcesses(append(owned, supervisor.Process{Name: "qemu", PID: machine.Process.PID})...)
	report := func(state lima.GuestState) {
		actor.Report(a.self, Status{RunID: a.runID, Machine: machine, State: state})
	}
	// When QEMU exits by itself, so does the hostagent, which knows more of why.
	if err := machine.Watch(ctx, report); err != nil {
		// Killed after this crash has been reported, or its exit would be taken for the cause.
		a.self.Defer(func() { _ = machine.Process.Kill() })
		return err
	}
	return nil
}

func watchProcess(ctx context.Context, process *lima.Hostagent) error {
	missed := -startupPings
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-process.Exited():
			return process.Explain()
		case <-time.After(time.Second):
		}
		limited, cancel := context.WithTimeout(ctx, pingTimeout)
		err := process.Ping(limited)
		cancel()
		if missed++; err == nil {
			missed = 0
		} else if missed >= missedPings {
			return fmt.Errorf("the hostagent stopped answering: %w", err)
		}
	}
}
