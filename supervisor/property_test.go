package supervisor_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
)

// Each seed builds a random tree, does random things to it, and stops it. The
// workers check the invariants as they start and stop; the bubble fails on a
// goroutine that is left.
func TestInvariantsHoldOnRandomTrees(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), specs: map[string]supervisor.Spec{}, live: map[string]*life{}}
				w.run()
			})
		})
	}
}

type world struct {
	t      *testing.T
	random *rand.Rand
	specs  map[string]supervisor.Spec
	paths  []string

	mu     sync.Mutex
	live   map[string]*life
	lives  []*life
	starts []string
	stops  []string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *world) grow(at string, depth int) supervisor.Spec {
	r := w.random
	startTakes, stopTakes := pick(r, 0, time.Second), pick(r, 0, time.Second)
	spec := supervisor.Spec{
		Name:      path.Base("root/" + at),
		New:       func() supervisor.Worker { return &life{w: w, path: at, startTakes: startTakes, stopTakes: stopTakes} },
		Strategy:  pick(r, supervisor.OneForOne, supervisor.OneForAll, supervisor.RestForOne),
		Restart:   pick(r, supervisor.Permanent, supervisor.Permanent, supervisor.Transient, supervisor.Temporary),
		OnLimit:   pick(r, supervisor.Escalate, supervisor.Park),
		Intensity: supervisor.Intensity{MaxRestarts: r.IntN(4), Period: time.Minute},
	}
	w.paths = append(w.paths, at)
	if depth > 0 {
		for i := range r.IntN(4) {
			spec.Children = append(spec.Children, w.grow(path.Join(at, fmt.Sprint(i)), depth-1))
		}
	}
	w.specs[at] = spec
	return spec
}

func (w *world) run() {
	ctx, r := w.t.Context(), w.random
	tree, err := supervisor.Start(ctx, w.grow("", 3), supervisor.Options{})
	assert.NilError(w.t, err)
	assert.DeepEqual(w.t, w.starts, w.paths)

	for range r.IntN(30) {
		// A request may fail, as its target may be down or gone.
		target := pick(r, w.paths...)
		switch r.IntN(12) {
		case 0, 1, 2:
			_ = tree.Send(target, errBoom)
		case 3:
			_ = tree.Send(target, supervisor.ErrDone)
		case 4:
			_ = tree.Send(target, "panic")
		case 5, 6:
			_ = tree.Kill(ctx, target)
		case 7:
			_ = tree.Restart(ctx, target)
		case 8:
			_ = tree.Remove(ctx, target)
		case 9:
			assert.NilError(w.t, tree.Retry(ctx))
		default:
			time.Sleep(time.Duration(r.IntN(5000)) * time.Millisecond)
		}
	}

	quiet := r.IntN(2) == 0
	if quiet {
		time.Sleep(time.Hour)
		w.checkSettled(tree.Snapshot(), "")
		w.mu.Lock()
		w.stops = nil
		w.mu.Unlock()
	}
	assert.NilError(w.t, tree.Stop(ctx, pick(r, supervisor.ReasonShutdown, supervisor.ReasonRestart)))
	if quiet {
		assert.Assert(w.t, slices.IsSortedFunc(w.stops, func(a, b string) int { return strings.Compare(b, a) }), "stop order: %q", w.stops)
	}
	assert.Equal(w.t, len(w.live), 0)
	for _, l := range w.lives {
		assert.Equal(w.t, l.stopped, 1, l.path)
		assert.Equal(w.t, l.cleaned, 1, l.path)
	}
}

// checkSettled checks that nothing is stuck halfway, and that the snapshot tells the truth.
func (w *world) checkSettled(s supervisor.Snapshot, at string) {
	w.mu.Lock()
	_, live := w.live[at]
	w.mu.Unlock()
	assert.Equal(w.t, s.State == supervisor.Running, live, "%q is %s", at, s.State)
	for _, c := range s.Children {
		if c.State == supervisor.Waiting {
			parked := slices.ContainsFunc(s.Children, func(c supervisor.Snapshot) bool { return c.State == supervisor.Failed })
			assert.Assert(w.t, parked && s.Strategy != supervisor.OneForOne, "%s of %q waits for nothing", c.Name, at)
		}
		w.checkSettled(c, path.Join(at, c.Name))
	}
}

// life is one worker of the random tree.
type life struct {
	w                     *world
	path                  string
	startTakes, stopTakes time.Duration
	ready                 bool
	stopped, cleaned      int
}

func parentOf(at string) string { return strings.TrimSuffix(path.Dir(at), ".") }

func (l *life) Start(_ context.Context, self *supervisor.Self) error {
	w := l.w
	w.mu.Lock()
	assert.Check(w.t, w.live[l.path] == nil, "%q lives twice", l.path)
	if l.path != "" {
		parent := w.live[parentOf(l.path)]
		assert.Check(w.t, parent != nil && parent.ready, "%q started before its parent", l.path)
		l.checkTiedSiblings()
	}
	w.live[l.path] = l
	w.lives, w.starts = append(w.lives, l), append(w.starts, l.path)
	w.mu.Unlock()

	self.Defer(func() { l.cleaned++ })
	self.Go(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	time.Sleep(l.startTakes)
	w.mu.Lock()
	defer w.mu.Unlock()
	l.ready = true
	return nil
}

// checkTiedSiblings checks that a child never starts beneath a later sibling that depends on it.
func (l *life) checkTiedSiblings() {
	parent := parentOf(l.path)
	if l.w.specs[parent].Strategy == supervisor.OneForOne {
		return
	}
	for other := range l.w.live {
		assert.Check(l.w.t, parentOf(other) != parent || other < l.path, "%q started after %q", l.path, other)
	}
}

func (l *life) Receive(msg supervisor.Message) error {
	switch msg := msg.(type) {
	case error:
		return msg
	case string:
		panic(msg)
	}
	return nil
}

func (l *life) Stop(context.Context, supervisor.StopReason) error {
	w := l.w
	w.mu.Lock()
	for other := range w.live {
		assert.Check(w.t, other == "" || parentOf(other) != l.path, "%q outlived %q", other, l.path)
	}
	w.stops = append(w.stops, l.path)
	w.mu.Unlock()

	time.Sleep(l.stopTakes)
	w.mu.Lock()
	defer w.mu.Unlock()
	l.stopped++
	delete(w.live, l.path)
	return nil
}
