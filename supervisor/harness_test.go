package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

// act is a message that a scripted worker runs.
type act func(self *supervisor.Self) error

// script is a worker that logs its life and does what its fields and messages say.
type script struct {
	h       *harness
	self    *supervisor.Self
	onStart func(ctx context.Context, self *supervisor.Self) error
	onStop  func(ctx context.Context) error
}

func (s *script) Start(ctx context.Context, self *supervisor.Self) error {
	s.self = self
	s.h.note("+" + self.Path())
	if s.onStart != nil {
		return s.onStart(ctx, self)
	}
	return nil
}

func (s *script) Receive(msg supervisor.Message) error {
	if do, ok := msg.(act); ok {
		return do(s.self)
	}
	return nil
}

func (s *script) Stop(ctx context.Context, reason supervisor.StopReason) error {
	s.h.note(fmt.Sprintf("-%s:%s", s.self.Path(), reason))
	if s.onStop != nil {
		return s.onStop(ctx)
	}
	return nil
}

type harness struct {
	t    *testing.T
	tree *supervisor.Tree

	mu     sync.Mutex
	log    []string
	events []supervisor.Event
}

// inFakeTime runs a test in a bubble, which also fails it if a goroutine is left.
func inFakeTime(t *testing.T, test func(h *harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{t: t}
		defer func() {
			if h.tree != nil {
				h.stop(supervisor.ReasonShutdown)
			}
		}()
		test(h)
	})
}

func (h *harness) note(line string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log = append(h.log, line)
}

func (h *harness) scripted(name string, s script) supervisor.Spec {
	s.h = h
	return supervisor.Spec{Name: name, New: func() supervisor.Worker { fresh := s; return &fresh }}
}

func (h *harness) workers(names ...string) []supervisor.Spec {
	var specs []supervisor.Spec
	for _, name := range names {
		specs = append(specs, h.scripted(name, script{}))
	}
	return specs
}

func (h *harness) tryStart(ctx context.Context, root supervisor.Spec) (err error) {
	root.Name = "root"
	h.tree, err = supervisor.Start(ctx, root, supervisor.Options{OnEvent: func(event supervisor.Event) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.events = append(h.events, event)
	}})
	return err
}

// start runs a tree, and forgets the log of its start.
func (h *harness) start(root supervisor.Spec) {
	h.t.Helper()
	assert.NilError(h.t, h.tryStart(h.t.Context(), root))
	h.takeLog()
}

func (h *harness) stop(reason supervisor.StopReason) {
	h.t.Helper()
	assert.NilError(h.t, h.tree.Stop(h.t.Context(), reason))
}

func (h *harness) do(path string, do act) {
	h.t.Helper()
	assert.NilError(h.t, h.tree.Send(path, do))
	synctest.Wait()
}

func (h *harness) exit(path string, cause error) {
	h.t.Helper()
	h.do(path, func(*supervisor.Self) error { return cause })
}

func (h *harness) takeLog() string {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	log := strings.Join(h.log, " ")
	h.log = nil
	return log
}

func (h *harness) expectLog(want string) {
	h.t.Helper()
	assert.Equal(h.t, h.takeLog(), want)
}

func (h *harness) lastEvent(kind supervisor.EventKind, path string) supervisor.Event {
	h.t.Helper()
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, event := range slices.Backward(h.events) {
		if event.Kind == kind && event.Path == path {
			return event
		}
	}
	h.t.Fatalf("no %s event for %q", kind, path)
	return supervisor.Event{}
}

// states lists the root's children as name=state.
func (h *harness) states() string {
	synctest.Wait()
	var states []string
	for _, c := range h.tree.Snapshot().Children {
		states = append(states, fmt.Sprintf("%s=%s", c.Name, c.State))
	}
	return strings.Join(states, " ")
}
