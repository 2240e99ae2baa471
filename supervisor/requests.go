package supervisor

import (
	"context"
	"errors"
	"fmt"
)

// Send queues a message for the worker at path.
func (t *Tree) Send(path string, msg Message) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.byPath[path]
	switch {
	case c == nil:
		return pathError(path, ErrNotFound)
	case !c.node.deliver(msg):
		return pathError(path, ErrNotRunning)
	}
	return nil
}

// Add appends a child to the actor at parent. The child starts in its turn.
func (t *Tree) Add(ctx context.Context, parent string, spec Spec) error {
	t.mu.Lock()
	c := t.byPath[parent]
	var n *node
	if c != nil {
		n = c.node
	}
	t.mu.Unlock()
	switch {
	case c == nil:
		return pathError(parent, ErrNotFound)
	case n == nil:
		return pathError(parent, ErrNotRunning)
	}
	return n.ask(ctx, func(reply chan<- error) { reply <- n.add(spec) })
}

// Remove stops the actor at path, waits for that, and forgets it.
func (t *Tree) Remove(ctx context.Context, path string) error {
	return t.askSupervisor(ctx, path, func(n *node, c *child, reply chan<- error) {
		c.onRemove = append(c.onRemove, reply)
		n.removeChild(c)
	})
}

// Restart stops the actor at path in order and starts it again, along with the
// siblings that its parent's strategy ties to it. One that is down starts at
// once. It is no crash, and it clears the actor's backoff. It returns when the
// restart has begun.
func (t *Tree) Restart(ctx context.Context, path string) error {
	return t.askSupervisor(ctx, path, func(n *node, c *child, reply chan<- error) {
		n.restartChild(c)
		reply <- nil
	})
}

// Kill crashes the actor at path with [ErrKilled]. It returns when the parent
// has decided what follows.
func (t *Tree) Kill(ctx context.Context, path string) error {
	return t.askSupervisor(ctx, path, func(n *node, c *child, reply chan<- error) {
		if c.state != Starting && c.state != Running {
			reply <- pathError(path, ErrNotRunning)
			return
		}
		if r := c.node.runner; r != nil {
			r.exited.Store(true)
		}
		n.childExited(c, ErrKilled)
		reply <- nil
	})
}

// Retry restarts every parked actor, with a clean record.
func (t *Tree) Retry(ctx context.Context) error {
	return t.RetryIf(ctx, func(string) bool { return true })
}

// RetryIf is [Tree.Retry] for the actors whose path is chosen.
func (t *Tree) RetryIf(ctx context.Context, chosen func(path string) bool) error {
	var parked []string
	t.mu.Lock()
	for path, c := range t.byPath {
		if c != t.root && c.parked() {
			parked = append(parked, path)
		}
	}
	t.mu.Unlock()

	for _, path := range parked {
		if !chosen(path) {
			continue
		}
		err := t.askSupervisor(ctx, path, func(n *node, c *child, reply chan<- error) {
			if c.parked() {
				n.restartChild(c)
			}
			reply <- nil
		})
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrNotRunning) {
			return err
		}
	}
	return nil
}

func (t *Tree) askSupervisor(ctx context.Context, path string, request func(n *node, c *child, reply chan<- error)) error {
	t.mu.Lock()
	c := t.byPath[path]
	t.mu.Unlock()
	switch c {
	case nil:
		return pathError(path, ErrNotFound)
	case t.root:
		return ErrRoot
	}
	return c.supervisor.ask(ctx, func(reply chan<- error) {
		if t.byPath[path] != c {
			reply <- pathError(path, ErrNotFound)
			return
		}
		request(c.supervisor, c, reply)
	})
}

// ask runs a request in the node's turn and waits for its reply.
func (n *node) ask(ctx context.Context, request func(reply chan<- error)) error {
	reply := make(chan error, 1)
	notRunning := pathError(n.record.path, ErrNotRunning)
	n.post(func() {
		if n.alive() {
			request(reply)
		} else {
			reply <- notRunning
		}
	})
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-n.over:
		select {
		case err := <-reply:
			return err
		default:
			return notRunning
		}
	}
}

func pathError(path string, err error) error { return fmt.Errorf("actor %q: %w", path, err) }
