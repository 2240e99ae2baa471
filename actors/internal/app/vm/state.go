package vm

import (
	"errors"

	"golang.org/x/crypto/ssh"

	"example.com/rd/actors/internal/app/vm/hostagent"
	"example.com/rd/actors/internal/app/vm/sshforwarder"
	"example.com/rd/config"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// state is what is desired and what has been observed.
type state struct {
	spec *messages.VMSpec

	// The task that is running, of which there is at most one.
	task         action
	taskDeleteAt int64
	stage        string
	taskFailure  error

	// What the tasks have achieved.
	created        bool
	halted         bool
	deletedAt      int64
	prepared       bool
	hardware       lima.Hardware // that is prepared, or being prepared
	preparedReboot int64         // the latest RebootedAt that was prepared
	login          *ssh.ClientConfig
	shares         config.Shares
	warnings       []string
	resuming       bool
	coldBecause    string
	// unsaved is why the guest was not saved, when it last should have been.
	unsaved string

	sleep sleep
	// waking lasts from a use of a guest that was not awake until its preparation.
	waking bool
	// woken lasts until it is stopped. Nobody has asked for that start, so nobody would ask again if it failed.
	woken bool
	// sleptAt is the generation in which a predecessor left the guest asleep, or 0.
	sleptAt int64

	// The hostagent and the forwarder.
	children presence
	removed  int // of the two, while they are leaving
	parked   map[string]error
	agent    hostagent.Status
	link     sshforwarder.Status
	// The guest that is up. It stays through a restart of the hostagent, which the forwarder need not notice.
	boot    string
	machine lima.Machine

	// How booting has gone.
	reached     bool  // this boot got as far as a connection
	wasUp       bool  // so did some boot since the VM was last off
	failedBoots int   // in a row
	excused     int   // of failedBoots, those before the latest request
	rebuildAt   int64 // as in the spec
	lastEnd     *lima.Ended
}

type presence int

const (
	absent presence = iota
	present
	leaving
)

type sleep int

const (
	awake sleep = iota
	dozing
	asleep
)

func (s *state) wake() {
	if s.sleep != awake {
		s.sleep, s.waking, s.woken = awake, true, true
	}
}

// setSpec wakes the guest for each request, as its answer must be newer than itself.
func (s *state) setSpec(spec messages.VMSpec) {
	if s.spec == nil || s.spec.Generation != spec.Generation {
		s.taskFailure, s.excused = nil, s.failedBoots
		s.wake()
	}
	if s.spec == nil && spec.Running && s.sleptAt != 0 && s.sleptAt == spec.Generation {
		s.sleep, s.hardware = asleep, lima.HardwareFor(spec.Settings, spec.RebootedAt)
	}
	if s.spec != nil && s.spec.Settings.VM.FastStart && !spec.Settings.VM.FastStart {
		s.halted = false // another halt drops the saved guest
	}
	if spec.Running && spec.Settings.VM.SleepAfter == 0 {
		s.unsaved = ""
	}
	if s.lockedOut() && spec.RebootedAt != s.spec.RebootedAt {
		s.rebuildAt = spec.RebootedAt
	}
	s.spec, s.rebuildAt = &spec, max(s.rebuildAt, spec.RebuildAt)
}

func (s *state) beginPreparing() {
	s.hardware, s.prepared, s.halted, s.stage = s.wantedHardware(), false, false, "preparing the VM"
	if !s.waking {
		s.unsaved = ""
	}
	s.waking = false
}

func (s *state) finishTask(done taskDone) {
	task := s.task
	s.task, s.created = wait, done.created
	if s.children == absent {
		s.machine = lima.Machine{}
	}
	switch {
	case errors.Is(done.err, errCancelled):
	case task == save && done.err != nil:
		s.unsaved = staysAwake(done.err)
		s.wake()
	case task == save:
		if s.unsaved = ""; s.sleep == dozing {
			s.sleep = asleep
		}
	case done.err != nil:
		// A newer request deserves its own attempt.
		if done.generation == s.spec.Generation {
			s.taskFailure = done.err
		}
	case task == prepare:
		s.prepared, s.login, s.shares, s.warnings = true, done.prepared.Login, done.prepared.Shares, done.prepared.Warnings
		s.preparedReboot, s.resuming, s.coldBecause = s.hardware.RebootedAt, done.prepared.Resuming, done.prepared.ColdBecause
		if !done.prepared.Adopting {
			s.boot, s.reached = "", false
		}
	default:
		s.halted, s.prepared, s.wasUp, s.waking, s.woken, s.unsaved = true, false, false, false, false, ""
		if done.unsaved != nil {
			s.unsaved = "the guest was powered off and not saved, so the next start boots it: " + done.unsaved.Error()
		}
		if task == remove {
			s.deletedAt, s.failedBoots, s.excused = s.taskDeleteAt, 0, 0
		}
	}
}

func staysAwake(cause error) string { return "the VM cannot sleep: " + cause.Error() }

func (s *state) setAgent(status hostagent.Status) {
	s.agent = status
	if status.Guest.Up {
		s.boot, s.machine = bootOf(status.Machine), status.Machine
	}
}

func (s *state) setLink(status sshforwarder.Status) {
	s.link = status
	if status.Guest != nil && status.Boot == s.boot {
		s.reached, s.wasUp, s.failedBoots, s.excused = true, true, 0, 0
	}
}

func (s *state) childEvent(name string, event supervisor.Event) {
	switch event.Kind {
	case supervisor.Started:
	case supervisor.Crashed, supervisor.Stopped:
		s.childDown(name, event)
	case supervisor.Parked:
		s.parked[name] = event.Err
	case supervisor.Restarting:
		delete(s.parked, name)
	case supervisor.Removed:
		delete(s.parked, name)
		s.removed++
		if s.removed == 2 {
			s.children, s.removed, s.prepared, s.boot, s.wasUp = absent, 0, false, "", false
		}
	}
}

func (s *state) childDown(name string, event supervisor.Event) {
	switch name {
	case messages.SSHForwarder:
		s.link = sshforwarder.Status{}
	case messages.Hostagent:
		s.agent = hostagent.Status{}
		if event.Kind == supervisor.Stopped {
			// Whatever it was that failed may need mending before the successor starts.
			s.prepared = false
		}
		if end, ok := errors.AsType[*lima.Ended](event.Err); ok {
			s.boot, s.lastEnd = "", end
			if !s.reached {
				s.failedBoots++
			}
		}
	}
}
