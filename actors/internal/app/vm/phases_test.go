package vm

import (
	"errors"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/actors/internal/app/vm/hostagent"
	"example.com/rd/actors/internal/app/vm/sshforwarder"
	"example.com/rd/config"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

type someGuest struct{ messages.Guest }

type change func(*state)

// ask is a new generation.
func ask(edit func(*messages.VMSpec)) change {
	return func(s *state) {
		spec := *s.spec
		spec.Generation++
		edit(&spec)
		s.setSpec(spec)
	}
}

var (
	start    = ask(func(spec *messages.VMSpec) { spec.Running = true })
	stop     = ask(func(spec *messages.VMSpec) { spec.Running = false })
	reboot   = ask(func(spec *messages.VMSpec) { spec.RebootedAt = spec.Generation })
	erase    = ask(func(spec *messages.VMSpec) { spec.Running, spec.DeleteAt = false, spec.Generation })
	moreCPUs = ask(func(spec *messages.VMSpec) { spec.Settings.VM.CPUs++ })
	moreLogs = ask(func(spec *messages.VMSpec) { spec.Settings.Logs.Keep++ })
)

func begin(task action) change {
	return func(s *state) {
		s.task, s.taskDeleteAt = task, s.spec.DeleteAt
		if task == prepare {
			s.beginPreparing()
		}
	}
}

func finish(err error) change {
	return func(s *state) { s.finishTask(taskDone{generation: s.spec.Generation, created: true, err: err}) }
}

func all(changes ...change) change {
	return func(s *state) {
		for _, c := range changes {
			c(s)
		}
	}
}

func event(name string, kind supervisor.EventKind, err error) change {
	return func(s *state) { s.childEvent(name, supervisor.Event{Kind: kind, Err: err}) }
}

func agentDies(cause error) change {
	return all(event(messages.Hostagent, supervisor.Crashed, cause), event(messages.Hostagent, supervisor.Stopped, nil))
}

func guestUp(s *state) {
	status := hostagent.Status{Guest: lima.GuestState{Up: true}}
	status.Machine.QEMU.PID = 1
	s.setAgent(status)
	s.setLink(sshforwarder.Status{Boot: s.boot, Guest: someGuest{}})
}

var (
	prepared   = all(begin(prepare), finish(nil))
	booting    = all(start, prepared, func(s *state) { s.children = present })
	running    = all(booting, guestUp)
	removing   = change(func(s *state) { s.children = leaving })
	removed    = all(removing, event(messages.SSHForwarder, supervisor.Removed, nil), event(messages.Hostagent, supervisor.Removed, nil))
	bootFails  = agentDies(&lima.Ended{Cause: "panic", Console: []string{"last words"}})
	turnedAway = change(func(s *state) { s.setLink(sshforwarder.Status{Boot: s.boot, Refusals: 20}) })
	dozes      = change(func(s *state) { s.sleep = dozing })
	saving     = all(running, dozes, removed, begin(save))
	sleeping   = all(saving, finish(nil))
	strict     = ask(func(spec *messages.VMSpec) { spec.Settings.Supervisor.MaxRestarts = 1 })
)

func after(history change) *state {
	s := &state{parked: map[string]error{}}
	s.setSpec(messages.VMSpec{Settings: config.Defaults()})
	history(s)
	return s
}

func TestWhatNext(t *testing.T) {
	broken := errors.New("broken")
	for name, tc := range map[string]struct {
		history change
		next    action
		reason  control.Reason
	}{
		"a new daemon looks for a stray QEMU":   {all(), halt, messages.ReasonStopping},
		"stopped":                               {all(begin(halt), finish(nil)), wait, messages.ReasonStopped},
		"start during a halt":                   {all(begin(halt), start), wait, messages.ReasonStopping},
		"start after a halt":                    {all(begin(halt), start, finish(nil)), prepare, messages.ReasonStopping},
		"prepared":                              {all(start, prepared), addChildren, messages.ReasonStarting},
		"stop during preparation":               {all(start, begin(prepare), stop), cancelTask, messages.ReasonStopping},
		"edit during preparation":               {all(start, begin(prepare), moreCPUs), cancelTask, messages.ReasonStopping},
		"edit as preparation ends":              {all(start, begin(prepare), moreCPUs, finish(nil)), prepare, messages.ReasonStopping},
		"stop undone before the cancel lands":   {all(start, begin(prepare), stop, start, finish(errCancelled)), prepare, messages.ReasonStarting},
		"preparation failed":                    {all(start, begin(prepare), finish(broken)), wait, control.ReasonFailed},
		"start after a failure":                 {all(start, begin(prepare), finish(broken), start), prepare, messages.ReasonStarting},
		"stop after a failure":                  {all(start, begin(prepare), finish(broken), stop), halt, messages.ReasonStopping},
		"start after an edit failed to prepare": {all(start, prepared, moreCPUs, begin(prepare), finish(broken), start), prepare, messages.ReasonStarting},
		"locked out":                            {all(running, turnedAway), wait, control.ReasonFailed},
		"running":                               {running, wait, messages.ReasonStarted},
		"start twice":                           {all(running, start), wait, messages.ReasonStarted},
		"a log setting":                         {all(running, moreLogs), wait, messages.ReasonStarted},
		"a hardware setting":                    {all(running, moreCPUs), removeChildren, messages.ReasonStopping},
		"reboot":                                {all(running, reboot), removeChildren, messages.ReasonStopping},
		"stop during a boot":                    {all(booting, stop), removeChildren, messages.ReasonStopping},
		"start during a stop":                   {all(running, stop, removing, start), wait, messages.ReasonStopping},
		"start once that stop is over":          {all(running, stop, start, removed), prepare, messages.ReasonStarting},
		"delete stops first":                    {all(running, erase), removeChildren, messages.ReasonStopping},
		"start does not overtake a delete":      {all(running, erase, start, removed), remove, messages.ReasonStopping},
		"start follows a delete":                {all(erase, begin(remove), start, finish(nil)), prepare, messages.ReasonStopping},
		"a second delete during the first":      {all(erase, begin(remove), erase, finish(nil)), remove, messages.ReasonStopping},
		"the hostagent died":                    {all(running, agentDies(broken)), prepare, messages.ReasonRecovering},
		"unused":                                {all(running, dozes), removeChildren, control.ReasonSleeping},
		"unused and disconnected":               {all(running, dozes, removed), save, control.ReasonSleeping},
		"asleep":                                {sleeping, wait, control.ReasonSleeping},
		"used while disconnecting":              {all(running, dozes, removing, (*state).wake), wait, messages.ReasonStarting},
		"used during the save":                  {all(saving, (*state).wake), cancelTask, messages.ReasonStarting},
		"used as the save ends":                 {all(saving, (*state).wake, finish(nil)), prepare, messages.ReasonStarting},
		"used while asleep":                     {all(sleeping, (*state).wake), prepare, messages.ReasonStarting},
		"the save failed":                       {all(saving, finish(broken)), prepare, messages.ReasonStarting},
		"start while asleep":                    {all(sleeping, start), prepare, messages.ReasonStarting},
		"stop while asleep":                     {all(sleeping, stop), halt, messages.ReasonStopping},
		"delete during the save":                {all(saving, erase, finish(errCancelled)), remove, messages.ReasonStopping},
		"too many failed boots":                 {all(strict, booting, bootFails, prepared, bootFails), wait, control.ReasonFailed},
		"start after failed boots":              {all(strict, booting, bootFails, prepared, bootFails, start), prepare, messages.ReasonStarting},
	} {
		s := after(tc.history)
		assert.Check(t, cmp.Equal(s.next(), tc.next), name)
		assert.Check(t, cmp.Equal(s.runningFinding().Reason, tc.reason), name)
	}
}

func TestTheSystemDiskIsBlamedForASecondFailedBoot(t *testing.T) {
	assert.Assert(t, !after(all(booting, bootFails)).shouldRebuild())
	assert.Assert(t, after(all(booting, bootFails, prepared, bootFails)).shouldRebuild())
	assert.Assert(t, !after(all(running, bootFails, prepared, bootFails)).shouldRebuild(), "the first of these had booted")

	assert.Assert(t, after(all(running, turnedAway, reboot)).shouldRebuild())
	assert.Assert(t, !after(all(running, reboot)).shouldRebuild())
	rebuild := ask(func(spec *messages.VMSpec) { spec.RebootedAt, spec.RebuildAt = spec.Generation, spec.Generation })
	assert.Assert(t, after(all(running, rebuild)).shouldRebuild())
	assert.Assert(t, !after(all(running, rebuild, removed, prepared)).shouldRebuild())
}

func TestAFailedBootShowsTheConsole(t *testing.T) {
	failure := after(all(strict, booting, bootFails, prepared, bootFails)).failure()
	assert.Assert(t, cmp.Regexp(`(?s)stopped during boot 2 times in a row: panic.*rd logs serial.*last words`, failure))
}

func TestTheConnectionOutlivesTheHostagentButNotQEMU(t *testing.T) {
	assert.Assert(t, after(all(running, agentDies(errors.New("killed")))).guest() != nil)
	assert.Assert(t, after(all(running, agentDies(&lima.Ended{}))).guest() == nil)
}
