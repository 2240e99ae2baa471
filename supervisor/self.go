package supervisor

import (
	"context"
	"fmt"
	"time"
)

// Self is a worker's handle on its own actor. Its methods never block and are
// safe in any goroutine. Once the actor has stopped they do nothing.
type Self struct {
	runner *runner
}

// Path returns the actor's path.
func (s *Self) Path() string { return s.runner.node.record.path }

// Tree returns the tree that the actor is in.
func (s *Self) Tree() *Tree { return s.runner.node.tree }

// Go runs a task beside the worker. Its context is cancelled when the actor
// stops. An error or a panic crashes the actor; returning nil does nothing.
func (s *Self) Go(task func(ctx context.Context) error) {
	r := s.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.tasks.Go(func() { guard(func() error { return task(r.ctx) }, r.exitOn) })
	}
}

// Defer adds a clean-up that runs once: after Stop, or at the deadline if the
// worker is stuck, and so perhaps beside it. The last one added runs first. If
// that moment has passed, it runs now.
func (s *Self) Defer(cleanUp func()) {
	r := s.runner
	r.mu.Lock()
	late := r.cleaned
	if !late {
		r.deferred = append(r.deferred, cleanUp)
	}
	r.mu.Unlock()
	if late {
		cleanUp()
	}
}

// Send queues a message for this worker.
func (s *Self) Send(msg Message) {
	s.locked(func(n *node) { n.deliver(msg) })
}

// SendAfter queues a message for this worker after a delay.
func (s *Self) SendAfter(delay time.Duration, msg Message) {
	s.Go(func(ctx context.Context) error {
		select {
		case <-time.After(delay):
			s.Send(msg)
		case <-ctx.Done():
		}
		return nil
	})
}

// SendParent queues a message for the parent's worker, if it has one.
func (s *Self) SendParent(msg Message) {
	s.locked(func(n *node) { n.parent.deliver(msg) })
}

// SendChild queues a message for a child's worker. A child that is down misses
// it, so a parent says what matters again at the child's [Started] event.
func (s *Self) SendChild(name string, msg Message) {
	s.locked(func(n *node) {
		if c := n.tree.byPath[n.childPath(name)]; c != nil {
			c.node.deliver(msg)
		}
	})
}

// Add appends a child and starts it in its turn. An invalid spec or a name in
// use crashes this actor.
func (s *Self) Add(spec Spec) {
	s.inTurn(func(n *node) error { return n.add(spec) })
}

// Remove stops the named children, last first, and forgets them. A [Removed]
// event follows for each that existed.
func (s *Self) Remove(names ...string) {
	s.inTurn(func(n *node) error {
		for _, name := range names {
			if c := n.tree.byPath[n.childPath(name)]; c != nil {
				n.removeChild(c)
			}
		}
		return nil
	})
}

// SetIntensity changes how often this actor's children may restart. An invalid
// one crashes this actor.
func (s *Self) SetIntensity(limit Intensity) {
	s.inTurn(func(n *node) error {
		n.intensity = limit.orDefault()
		return limit.validate()
	})
}

// SetProcesses says which OS processes the actor owns, for snapshots.
func (s *Self) SetProcesses(processes ...Process) {
	s.locked(func(n *node) { n.processes = append([]Process(nil), processes...) })
}

func (s *Self) locked(do func(n *node)) {
	n := s.runner.node
	n.tree.mu.Lock()
	defer n.tree.mu.Unlock()
	if !s.runner.gone.Load() {
		do(n)
	}
}

func (s *Self) inTurn(do func(n *node) error) {
	n := s.runner.node
	n.post(func() {
		if !n.alive() {
			return
		}
		if err := do(n); err != nil {
			s.runner.exitOn(err)
		}
	})
}

func (n *node) add(spec Spec) error {
	spec, err := spec.normalized()
	if err != nil {
		return err
	}
	if n.tree.byPath[n.childPath(spec.Name)] != nil {
		return fmt.Errorf("actor %q: %w", spec.Name, ErrExists)
	}
	n.addChild(spec)
	return nil
}
