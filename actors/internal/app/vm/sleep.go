package vm

import (
	"context"
	"runtime/debug"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/lima"
)

// maxIdleInterval is the most time between two questions whether the guest is idle.
const maxIdleInterval = 10 * time.Second

// idleWatch configures the task that decides when the guest sleeps and wakes. With the zero value it does nothing.
type idleWatch struct {
	// sleepAfter is set while the guest is awake and may sleep, and generation with it.
	sleepAfter time.Duration
	generation int64
	// sleeping is set while a use must wake the guest, and saved once it is fully asleep.
	sleeping, saved bool
}

type (
	// unused is sent again and again, with the problem if a save cannot work.
	unused struct {
		watch   idleWatch
		problem error
	}
	used struct{}
)

func (s *state) idleWatch() idleWatch {
	switch after := s.spec.Settings.VM.SleepAfter; {
	case s.phase.sleeping():
		return idleWatch{sleeping: true, saved: s.phase == asleep}
	case after > 0 && !s.spec.StayAwake && s.phase == running && s.guest() != nil && s.agent().State == lima.GuestState{Up: true}:
		return idleWatch{sleepAfter: after, generation: s.spec.Generation}
	}
	return idleWatch{}
}

// syncIdleWatch replaces the task that watches the guest's use, if the state now calls for another.
func (v *VM) syncIdleWatch() {
	if watch := v.state.idleWatch(); watch != v.watch {
		v.cancelWatch()
		v.watch = watch
		v.cancelWatch = actor.Go(v.self, func(ctx context.Context) error {
			v.watchUse(ctx, watch)
			return nil
		})
	}
}

func (v *VM) watchUse(ctx context.Context, watch idleWatch) {
	if watch.saved {
		debug.FreeOSMemory()
	}
	if watch.sleeping && v.Activity.AwaitUser(ctx) == nil {
		v.self.Send(used{})
	}
	if watch.sleepAfter == 0 {
		return
	}
	v.Activity.Touch()
	for actor.Sleep(ctx, min(watch.sleepAfter/5, maxIdleInterval)) {
		if !v.Instance.Idle(ctx) {
			v.Activity.Touch()
		} else if v.Activity.UnusedFor(watch.sleepAfter) {
			v.self.Send(unused{watch, v.Instance.CheckSave()})
		}
	}
}

func (v *VM) trySleep(msg unused) {
	switch s := &v.state; {
	case msg.watch != s.idleWatch():
	case msg.problem != nil:
		s.unsaved = cannotSleep(msg.problem)
	case v.Activity.CloseIfUnusedFor(msg.watch.sleepAfter):
		s.fire(guestUnused)
	}
}
