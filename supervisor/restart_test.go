package supervisor_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/supervisor"
)

func TestWhatRestartsWhenTheMiddleChildExits(t *testing.T) {
	const allUp = "a=running b=running c=running"
	for name, tc := range map[string]struct {
		strategy    supervisor.Strategy
		b, c        supervisor.RestartPolicy
		cause       error
		log, states string
	}{
		"one_for_one": {
			cause: errBoom, log: "-b:restart +b", states: allUp,
		},
		"rest_for_one": {
			strategy: supervisor.RestForOne, cause: errBoom, log: "-c:restart -b:restart +b +c", states: allUp,
		},
		"one_for_all": {
			strategy: supervisor.OneForAll, cause: errBoom, log: "-c:restart -b:restart -a:restart +a +b +c", states: allUp,
		},
		"permanent finishes": {
			cause: supervisor.ErrDone, log: "-b:restart +b", states: allUp,
		},
		"transient crashes": {
			b: supervisor.Transient, cause: errBoom, log: "-b:restart +b", states: allUp,
		},
		"transient finishes": {
			strategy: supervisor.OneForAll, b: supervisor.Transient, cause: supervisor.ErrDone,
			log: "-b:shutdown", states: "a=running b=stopped c=running",
		},
		"temporary crashes": {
			strategy: supervisor.OneForAll, b: supervisor.Temporary, cause: errBoom,
			log: "-b:shutdown", states: "a=running c=running",
		},
		"temporary sibling": {
			strategy: supervisor.RestForOne, c: supervisor.Temporary, cause: errBoom,
			log: "-c:shutdown -b:restart +b", states: "a=running b=running",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(h *harness) {
				children := h.workers("a", "b", "c")
				children[1].Restart, children[2].Restart = tc.b, tc.c
				h.start(supervisor.Spec{Strategy: tc.strategy, Children: children})
				h.exit("b", tc.cause)
				h.expectLog(tc.log)
				assert.Equal(h.t, h.states(), tc.states)
			})
		})
	}
}

func TestAGroupRestartRevivesAFinishedSibling(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		children := h.workers("a", "b")
		children[1].Restart = supervisor.Transient
		h.start(supervisor.Spec{Strategy: supervisor.RestForOne, Children: children})
		h.exit("b", supervisor.ErrDone)
		h.exit("a", errBoom)
		h.expectLog("-b:shutdown -a:restart +a +b")
	})
}

func TestBackoffGrowsToItsCapAndResetsWithHealth(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		children := h.workers("a")
		children[0].Backoff = supervisor.Backoff{Min: time.Second, Max: 5 * time.Second}
		h.start(supervisor.Spec{Children: children, Intensity: supervisor.Intensity{MaxRestarts: 99, Period: time.Hour}})
		crash := func() time.Duration {
			h.exit("a", errBoom)
			return h.lastEvent(supervisor.Restarting, "a").Delay
		}

		assert.Equal(h.t, crash(), time.Duration(0))
		jittered := false
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5, 5} {
			ceiling, delay := seconds*time.Second, crash()
			assert.Assert(h.t, delay >= ceiling/2 && delay <= ceiling, "%v is outside %v", delay, ceiling)
			jittered = jittered || delay != ceiling
			time.Sleep(delay - 1)
			assert.Equal(h.t, h.states(), "a=waiting")
			time.Sleep(time.Nanosecond)
			assert.Equal(h.t, h.states(), "a=running")
		}
		assert.Assert(h.t, jittered)

		time.Sleep(10*time.Second - 1)
		delay := crash()
		assert.Assert(h.t, delay > 0)
		time.Sleep(delay + 10*time.Second)
		assert.Equal(h.t, crash(), time.Duration(0))
	})
}

func TestWhoWaitsForASiblingsBackoff(t *testing.T) {
	for strategy, want := range map[supervisor.Strategy]string{
		supervisor.OneForOne:  "a=running b=waiting c=running",
		supervisor.RestForOne: "a=running b=waiting c=waiting",
		supervisor.OneForAll:  "a=waiting b=waiting c=waiting",
	} {
		t.Run(string(strategy), func(t *testing.T) {
			inFakeTime(t, func(h *harness) {
				h.start(supervisor.Spec{Strategy: strategy, Children: h.workers("a", "b", "c")})
				h.exit("b", errBoom)
				h.exit("b", errBoom)
				assert.Equal(h.t, h.states(), want)
				time.Sleep(time.Second)
				assert.Equal(h.t, h.states(), "a=running b=running c=running")
			})
		})
	}
}

func TestABackoffNeverRevivesAStoppedTree(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		slow := h.scripted("slow", script{onStop: func(context.Context) error { time.Sleep(time.Second); return nil }})
		h.start(supervisor.Spec{Children: append(h.workers("a"), slow)})
		h.exit("a", errBoom)
		h.exit("a", errBoom)
		h.takeLog()
		h.stop(supervisor.ReasonShutdown)
		time.Sleep(time.Hour)
		h.expectLog("-slow:shutdown")
	})
}

var oneAMinute = supervisor.Intensity{MaxRestarts: 1, Period: time.Minute}

func TestSiblingsShareALimitAndEscalate(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		middle := h.scripted("m", script{})
		middle.Children, middle.Intensity = h.workers("a", "b"), oneAMinute
		h.start(supervisor.Spec{Children: []supervisor.Spec{middle}})

		h.exit("m/a", errBoom)
		time.Sleep(time.Minute)
		h.exit("m/a", errBoom)
		h.expectLog("-m/a:restart +m/a -m/a:restart +m/a")

		h.exit("m/b", errBoom)
		h.expectLog("-m/b:restart -m/a:restart -m:restart +m +m/a +m/b")
		snapshot := h.tree.Snapshot().Children[0]
		assert.Equal(h.t, snapshot.Restarts, 1)
		assert.ErrorIs(h.t, snapshot.LastError, supervisor.ErrTooManyRestarts)
		assert.ErrorIs(h.t, snapshot.LastError, errBoom)
	})
}

func TestEscalatingPastTheRootEndsTheTree(t *testing.T) {
	for _, cause := range []error{errBoom, supervisor.ErrDone} {
		inFakeTime(t, func(h *harness) {
			h.start(supervisor.Spec{Children: h.workers("a", "b"), Intensity: supervisor.Intensity{Period: time.Minute}})
			h.exit("a", cause)
			<-h.tree.Done()
			h.expectLog("-b:shutdown -a:shutdown")
			assert.ErrorIs(h.t, h.tree.Err(), supervisor.ErrTooManyRestarts)
			assert.Equal(h.t, h.tree.Snapshot().State, supervisor.Failed)
		})
	}
}

func TestParkingCostsOnlyTheChildUntilItIsRetried(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		children := h.workers("a", "b")
		children[0].OnLimit, children[1].OnLimit = supervisor.Park, supervisor.Park
		h.start(supervisor.Spec{Children: children, Intensity: oneAMinute})
		h.exit("a", errBoom)
		h.exit("a", errBoom)
		h.exit("b", errBoom)
		time.Sleep(time.Second)
		h.expectLog("-a:restart +a -a:parked -b:restart +b")
		assert.Equal(h.t, h.states(), "a=failed b=running")
		assert.ErrorIs(h.t, h.lastEvent(supervisor.Parked, "a").Err, errBoom)

		assert.NilError(h.t, h.tree.RetryIf(h.t.Context(), func(path string) bool { return path != "a" }))
		assert.Equal(h.t, h.states(), "a=failed b=running")
		assert.NilError(h.t, h.tree.Retry(h.t.Context()))
		h.expectLog("+a")
		h.exit("a", errBoom)
		h.expectLog("-a:restart +a")
	})
}

func TestDependantsStayDownWithAParkedChild(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		children := h.workers("a", "b", "c")
		children[1].OnLimit = supervisor.Park
		h.start(supervisor.Spec{Strategy: supervisor.RestForOne, Children: children, Intensity: supervisor.Intensity{Period: time.Minute}})
		h.exit("b", errBoom)
		assert.Equal(h.t, h.states(), "a=running b=failed c=waiting")
		assert.NilError(h.t, h.tree.Retry(h.t.Context()))
		h.expectLog("-c:parked -b:parked +b +c")
	})
}

func TestKillCountsAsACrashAndRestartDoesNot(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		children := h.workers("a")
		children[0].OnLimit = supervisor.Park
		h.start(supervisor.Spec{Children: children, Intensity: oneAMinute})
		ctx := h.t.Context()
		for range 3 {
			assert.NilError(h.t, h.tree.Restart(ctx, "a"))
			h.expectLog("-a:restart +a")
		}
		assert.NilError(h.t, h.tree.Snapshot().Children[0].LastError)

		assert.NilError(h.t, h.tree.Kill(ctx, "a"))
		h.expectLog("-a:restart +a")
		assert.NilError(h.t, h.tree.Kill(ctx, "a"))
		h.expectLog("-a:parked")
		assert.ErrorIs(h.t, h.tree.Snapshot().Children[0].LastError, supervisor.ErrKilled)

		assert.ErrorIs(h.t, h.tree.Kill(ctx, "a"), supervisor.ErrNotRunning)
		assert.ErrorIs(h.t, h.tree.Kill(ctx, "z"), supervisor.ErrNotFound)
		assert.ErrorIs(h.t, h.tree.Kill(ctx, ""), supervisor.ErrRoot)
	})
}

func explode() error { panic("kaboom") }

func TestAPanicIsACrashWithItsStack(t *testing.T) {
	for name, trigger := range map[string]act{
		"in Receive": func(*supervisor.Self) error { return explode() },
		"in a task": func(self *supervisor.Self) error {
			self.Go(func(context.Context) error { return explode() })
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(h *harness) {
				h.start(supervisor.Spec{Children: h.workers("a")})
				h.do("a", trigger)
				h.expectLog("-a:restart +a")
				crash, ok := errors.AsType[*supervisor.PanicError](h.lastEvent(supervisor.Crashed, "a").Err)
				assert.Assert(h.t, ok)
				assert.Equal(h.t, crash.Value, "kaboom")
				assert.Assert(h.t, cmp.Contains(crash.Stack, "supervisor_test.explode"))
			})
		})
	}
}

func TestIntensityChangesAtRunTime(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		root := h.scripted("root", script{})
		root.Children = h.workers("a")
		root.Children[0].OnLimit = supervisor.Park
		h.start(root)
		h.do("", func(self *supervisor.Self) error {
			self.SetIntensity(supervisor.Intensity{Period: time.Minute})
			return nil
		})
		h.exit("a", errBoom)
		assert.Equal(h.t, h.states(), "a=failed")
	})
}

func TestTheRootsCrashCanPromiseARestart(t *testing.T) {
	inFakeTime(t, func(h *harness) {
		tree, err := supervisor.Start(h.t.Context(), h.scripted("root", script{}), supervisor.Options{CrashReason: supervisor.ReasonRestart})
		assert.NilError(h.t, err)
		h.tree = tree
		h.exit("", errBoom)
		h.expectLog("+ -:restart")
	})
}
