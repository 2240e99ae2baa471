package supervisor

import (
	"cmp"
	"slices"
	"time"
)

// child is a supervisor's record of one actor. It lasts across restarts, while
// each life of the actor is a node.
type child struct {
	supervisor *node
	spec       Spec
	path       string
	position   int // in start order; not an index, as siblings come and go
	node       *node

	state     State
	since     time.Time
	starts    int
	lastError error

	then     afterStop
	reason   StopReason
	stopSent bool

	inARow   int // restarts since it was last healthy
	restarts window
	delay    time.Duration
	timer    *time.Timer // set during a backoff
	onRemove []chan<- error
}

// afterStop is what becomes of a child once it has stopped.
type afterStop int

const (
	thenRestart afterStop = iota
	thenPark
	thenStay
	thenRemove
)

func (c *child) enter(state State) {
	c.state, c.since = state, time.Now()
}

// held reports whether the child may not start, and so neither may those that depend on it.
func (c *child) held() bool {
	return c.timer != nil || c.state == Failed
}

func (c *child) cancelBackoff() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
	c.delay = 0
}

// childList is a set of siblings in start order.
type childList []*child

func (l childList) search(c *child) (int, bool) {
	return slices.BinarySearchFunc(l, c, func(a, b *child) int { return cmp.Compare(a.position, b.position) })
}

func (l *childList) add(c *child) {
	if i, found := l.search(c); !found {
		*l = slices.Insert(*l, i, c)
	}
}

func (l *childList) remove(c *child) {
	if i, found := l.search(c); found {
		*l = slices.Delete(*l, i, i+1)
	}
}
