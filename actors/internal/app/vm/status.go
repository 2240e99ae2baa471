package vm

import (
	"fmt"
	"strings"

	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// usualRefusals come while sshd starts, and are not worth showing.
const usualRefusals = 10

const resuming = "resuming the guest"

type action int

const (
	wait action = iota
	cancelTask
	prepare
	halt
	save
	remove
	addChildren
	removeChildren
)

// next is asked after every message. Each answer but wait leads to another message.
func (s *state) next() action {
	switch {
	case s.task == prepare && !s.hardwareWanted(), s.task == save && s.sleep == awake:
		return cancelTask
	case s.task != wait || s.children == leaving || s.sleep == asleep:
		return wait
	case s.children == present && (!s.hardwareWanted() || s.sleep == dozing):
		return removeChildren
	case s.sleep == dozing:
		return save
	case s.taskFailure != nil:
		return wait
	case s.deletePending():
		return remove
	case !s.spec.Running && !s.halted:
		return halt
	case !s.spec.Running || s.gaveUpBooting():
		return wait
	case !s.prepared || !s.hardwareWanted():
		return prepare
	case s.children == absent:
		return addChildren
	}
	return wait
}

func (s *state) deletePending() bool { return s.spec.DeleteAt > s.deletedAt }

func (s *state) wantedHardware() lima.Hardware {
	return lima.HardwareFor(s.spec.Settings, s.spec.RebootedAt)
}

// hardwareWanted reports whether the guest that is prepared or running is still the one to have.
func (s *state) hardwareWanted() bool {
	return s.spec.Running && !s.deletePending() && s.hardware.Equal(s.wantedHardware())
}

// maySleep is all but the question whether anybody uses the guest.
func (s *state) maySleep() bool {
	return s.spec.Settings.VM.SleepAfter > 0 && !s.spec.StayAwake && s.task == wait && s.guest() != nil && s.agent.Guest == lima.GuestState{Up: true}
}

// gaveUpBooting covers boots that fail too slowly for the supervisor's window to fill.
func (s *state) gaveUpBooting() bool {
	return s.failedBoots-s.excused > s.spec.Settings.Supervisor.MaxRestarts
}

// shouldRebuild blames the system disk for a second failure, but not for one alone, which may be a kill.
func (s *state) shouldRebuild() bool {
	return s.rebuildAt > s.preparedReboot || s.failedBoots == 2 || s.failedBoots > 2 && s.failedBoots == s.excused
}

// lockedOut reports a guest that is up but whose SSH server keeps turning us away.
func (s *state) lockedOut() bool {
	const patience = 20
	return s.boot != "" && s.link.Boot == s.boot && s.link.Refusals >= patience
}

func (s *state) guest() messages.Guest {
	if s.children != present || s.sleep != awake || !s.hardwareWanted() || s.boot == "" || s.link.Boot != s.boot {
		return nil
	}
	return s.link.Guest
}

// guestFailure is why no guest is coming, or empty.
func (s *state) guestFailure() string {
	agentParked := s.parked[messages.Hostagent]
	switch {
	case s.taskFailure != nil:
		return s.taskFailure.Error()
	case !s.hardwareWanted():
		return ""
	case s.gaveUpBooting() || agentParked != nil && s.failedBoots > s.excused:
		return bootFailure(s.failedBoots-s.excused, s.lastEnd)
	case agentParked != nil:
		return messages.Parked(messages.Hostagent, agentParked)
	case s.lockedOut():
		return fmt.Sprintf("the guest's SSH server does not let rd in (%s). `rd restart` now replaces the system disk, and keeps your data.", s.link.Problem)
	case s.parked[messages.SSHForwarder] != nil:
		return messages.Parked(messages.SSHForwarder, s.parked[messages.SSHForwarder])
	}
	return ""
}

func bootFailure(count int, end *lima.Ended) string {
	times := "once"
	if count > 1 {
		times = fmt.Sprintf("%d times in a row", count)
	}
	text := fmt.Sprintf("the VM stopped during boot %s: %s. `rd start` tries again.", times, end.Cause)
	if len(end.Console) == 0 {
		return text + " The console is empty; see `rd logs qemu`."
	}
	return text + " The console's last lines follow; see `rd logs serial`.\n  " + strings.Join(end.Console, "\n  ")
}

func (s *state) failure() string {
	failure := s.guestFailure()
	if cause := s.parked[messages.LogRotator]; failure == "" && cause != nil && s.guest() != nil {
		return messages.Parked(messages.LogRotator, cause)
	}
	return failure
}

func (s *state) createdFinding() messages.Finding {
	switch {
	case s.deletePending():
		return messages.No(messages.ReasonDeleting, "")
	case s.created:
		return messages.Yes(messages.ReasonCreated)
	}
	return messages.No(messages.ReasonNotCreated, "")
}

func (s *state) runningFinding() messages.Finding {
	starting := messages.ReasonStarting
	if s.wasUp {
		starting = messages.ReasonRecovering
	}
	switch failure := s.guestFailure(); {
	case failure != "":
		return messages.No(control.ReasonFailed, failure)
	case s.sleep != awake:
		return messages.Finding{Status: control.True, Reason: control.ReasonSleeping, Message: "the next Docker request or shell wakes it"}
	case s.waking && s.hardwareWanted() && (s.children == leaving || s.task == save):
		return messages.No(messages.ReasonStarting, resuming)
	case s.children == leaving:
		return messages.No(messages.ReasonStopping, "stopping the VM")
	case s.deletePending():
		return messages.No(messages.ReasonStopping, "deleting the VM")
	case !s.spec.Running && s.halted && s.task == wait:
		return messages.No(messages.ReasonStopped, "")
	case !s.hardwareWanted() || s.task == halt:
		return messages.No(messages.ReasonStopping, "stopping the VM")
	case s.task == prepare:
		return messages.No(starting, s.stage)
	case s.agent.Guest.DiskFull:
		return messages.No(messages.ReasonHostDiskFull, "the guest is paused until the host's disk has room")
	case s.resuming && !s.agent.Guest.Up:
		return messages.No(starting, resuming)
	case s.agent.Machine.QEMU.PID == 0:
		return messages.No(starting, "starting the hostagent")
	case !s.agent.Guest.Up && s.coldBecause != "":
		return messages.No(messages.ReasonColdBoot, "booting the guest afresh, as "+s.coldBecause)
	case !s.agent.Guest.Up:
		return messages.No(starting, "booting the guest")
	case s.guest() == nil && s.link.Refusals > usualRefusals && s.link.Boot == s.boot:
		return messages.No(starting, "connecting to the guest: "+s.link.Problem)
	case s.guest() == nil:
		return messages.No(starting, "connecting to the guest")
	}
	return messages.Yes(messages.ReasonStarted)
}
