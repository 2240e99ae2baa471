package supervisor

import (
	"errors"
	"fmt"
	"time"
)

// This file decides what follows a child's exit.

func (n *node) childExited(c *child, cause error) {
	if c.state != Starting && c.state != Running {
		return // its stop is already decided
	}
	now := time.Now()
	crashed := !errors.Is(cause, ErrDone)
	if crashed || c.spec.Restart == Permanent {
		c.lastError = cause
		n.emit(c, Event{Kind: Crashed, Err: cause})
	}
	if c.state == Running && now.Sub(c.since) >= healthyAfter {
		c.inARow = 0
	}

	switch {
	case crashed && !n.ready && c.state == Starting && c.spec.OnLimit == Escalate:
		n.escalate(c, fmt.Errorf("starting %s: %w", c.spec.Name, cause))
	case c.spec.Restart == Temporary:
		n.stopAlone(c, thenRemove, ReasonShutdown)
	case c.spec.Restart == Transient && !crashed:
		n.stopAlone(c, thenStay, ReasonShutdown)
	case n.windowOf(c).admit(n.intensity, now):
		c.delay = c.spec.Backoff.delay(c.inARow)
		c.inARow++
		n.stopGroup(c, thenRestart, ReasonRestart)
	case c.spec.OnLimit == Park:
		c.lastError = n.pastLimit(cause)
		n.stopGroup(c, thenPark, ReasonParked)
	default:
		n.escalate(c, fmt.Errorf("%s: %w", c.spec.Name, n.pastLimit(cause)))
	}
}

func (n *node) windowOf(c *child) *window {
	if c.spec.OnLimit == Park {
		return &c.restarts
	}
	return &n.restarts
}

func (n *node) pastLimit(cause error) error {
	if errors.Is(cause, ErrDone) {
		// Wrapped, it would make the parent's crash look like a clean exit.
		cause = errors.New(cause.Error())
	}
	return fmt.Errorf("%w (over %d in %v): %w", ErrTooManyRestarts, n.intensity.MaxRestarts, n.intensity.Period, cause)
}

// escalate leaves the child to be stopped with its siblings, for the reason that this node is given.
func (n *node) escalate(c *child, cause error) {
	n.markStopping(c, thenStay, ReasonShutdown)
	n.exit(cause)
}

// stopAlone stops a child whose end concerns no sibling.
func (n *node) stopAlone(c *child, then afterStop, reason StopReason) {
	if n.record.spec.Strategy != OneForOne {
		// A group restart must not overtake this stop.
		n.queueStop(c, then, reason)
		return
	}
	n.markStopping(c, then, reason)
	if n.alive() {
		n.sendStop(c)
	}
}

// stopGroup stops a child, and restarts the siblings that the strategy ties to it.
func (n *node) stopGroup(c *child, then afterStop, reason StopReason) {
	n.stopAlone(c, then, reason)
	n.restartTied(c, reason)
}

// restartTied includes siblings that had finished, as OTP does.
func (n *node) restartTied(c *child, reason StopReason) {
	for _, sibling := range n.tiedTo(c) {
		switch {
		case sibling == c:
		case sibling.state == Exited:
			n.scheduleRestart(sibling)
		case sibling.state == Stopping:
			if sibling.then == thenStay {
				sibling.then = thenRestart
			}
		case sibling.node == nil:
		case sibling.spec.Restart == Temporary:
			n.queueStop(sibling, thenRemove, ReasonShutdown)
		default:
			n.queueStop(sibling, thenRestart, reason)
		}
	}
}

func (n *node) tiedTo(c *child) childList {
	switch n.record.spec.Strategy {
	case OneForAll:
		return n.children
	case RestForOne:
		i, _ := n.children.search(c)
		return n.children[i:]
	default:
		return nil
	}
}

func (n *node) scheduleRestart(c *child) {
	c.enter(Waiting)
	n.emit(c, Event{Kind: Restarting, Delay: c.delay})
	if n.record.spec.Strategy != OneForOne {
		n.toStart.add(c)
	}
	if c.delay == 0 {
		n.release(c)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(c.delay, func() {
		n.post(func() {
			if c.timer == timer {
				n.release(c)
			}
		})
	})
	c.timer = timer
}

// release ends a child's backoff. One that is tied to siblings then waits for its turn.
func (n *node) release(c *child) {
	c.cancelBackoff()
	if n.record.spec.Strategy == OneForOne && n.phase == supervising {
		n.launch(c)
	}
}

func (n *node) park(c *child) {
	c.enter(Failed)
	n.emit(c, Event{Kind: Parked, Err: c.lastError})
	if n.record.spec.Strategy != OneForOne {
		n.toStart.add(c)
	}
}

// restartChild restarts a child on request, which no limit counts and no backoff delays.
func (n *node) restartChild(c *child) {
	c.inARow, c.restarts = 0, nil
	switch {
	case c.state == Stopping:
		if c.then != thenRemove {
			c.then, c.delay = thenRestart, 0
			n.restartTied(c, ReasonRestart)
		}
	case c.node != nil:
		n.stopGroup(c, thenRestart, ReasonRestart)
	case c.state == Waiting:
		if c.timer != nil {
			n.release(c)
		}
	default:
		n.scheduleRestart(c)
		n.restartTied(c, ReasonRestart)
	}
}

// parked reports whether the child is parked, or will be once it has stopped.
func (c *child) parked() bool {
	return c.state == Failed || c.state == Stopping && c.then == thenPark
}
