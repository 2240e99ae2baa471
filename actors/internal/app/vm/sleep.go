package vm

import (
	"context"
	"runtime/debug"
	"time"

	"example.com/rd/actors/internal/lib/actor"
)

// longestLook is the most time between two questions whether the guest is idle.
const longestLook = 10 * time.Second

// vigil is what to watch for. The zero vigil is nothing.
type vigil struct {
	generation int64
	// unusedFor is set while the guest is awake and may sleep.
	unusedFor time.Duration
	sleep     sleep
}

type (
	// unused comes again and again, with the problem if a save cannot work.
	unused struct {
		vigil   vigil
		problem error
	}
	used struct{}
)

func (s *state) vigil() vigil {
	switch {
	case s.sleep != awake:
		return vigil{sleep: s.sleep}
	case s.maySleep():
		return vigil{generation: s.spec.Generation, unusedFor: s.spec.Settings.VM.SleepAfter}
	}
	return vigil{}
}

func (v *VM) keep(ctx context.Context, due vigil) {
	if due.sleep == asleep {
		debug.FreeOSMemory()
	}
	if due.sleep != awake && v.Activity.AwaitUser(ctx) == nil {
		v.self.Send(used{})
	}
	if due.unusedFor == 0 {
		return
	}
	v.Activity.Touch()
	for actor.Sleep(ctx, min(due.unusedFor/5, longestLook)) {
		if !v.Instance.Idle(ctx) {
			v.Activity.Touch()
		} else if v.Activity.UnusedFor(due.unusedFor) {
			v.self.Send(unused{due, v.Instance.CheckSave()})
		}
	}
}

func (v *VM) doze(msg unused) {
	switch s := &v.state; {
	case msg.vigil != s.vigil():
	case msg.problem != nil:
		s.unsaved = staysAwake(msg.problem)
	case v.Activity.ShutIfUnusedFor(msg.vigil.unusedFor):
		s.sleep = dozing
	}
}
