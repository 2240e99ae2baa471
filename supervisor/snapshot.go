package supervisor

import (
	"slices"
	"time"
)

// Snapshot is an actor and its descendants at one moment.
type Snapshot struct {
	Name  string
	State State
	// Since is when the actor entered State.
	Since time.Time
	// Strategy applies to Children.
	Strategy Strategy
	// Restarts counts the starts after the first, in the present life of the parent.
	Restarts int
	// LastError is the latest crash, or nil.
	LastError error
	// Mailbox counts the messages that the worker has not yet taken.
	Mailbox int
	// Processes are those given to [Self.SetProcesses].
	Processes []Process
	Children  []Snapshot
}

// Process names an OS process that an actor owns.
type Process struct {
	Name string
	PID  int
}

// State is where an actor is in its life.
//
//	Waiting -> Starting -> Running -> Stopping -> Waiting (a restart follows)
//	               \_________________/         -> Failed  (parked)
//	                                           -> Exited
type State string

const (
	// Waiting actors start after their backoff, or after an earlier sibling.
	Waiting State = "waiting"
	// Starting actors wait for their worker's Start or for their children.
	Starting State = "starting"
	// Running actors have started.
	Running State = "running"
	// Stopping actors wait for their turn to stop, their children or their worker's Stop.
	Stopping State = "stopping"
	// Failed actors are parked, or are a root that crashed.
	Failed State = "failed"
	// Exited actors have stopped and will not restart by themselves.
	Exited State = "stopped"
)

// Snapshot describes the whole tree. It asks no worker, so it answers while one is stuck.
func (t *Tree) Snapshot() Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.root.snapshot()
}

func (c *child) snapshot() Snapshot {
	s := Snapshot{
		Name: c.spec.Name, State: c.state, Since: c.since, Strategy: c.spec.Strategy,
		Restarts: max(c.starts-1, 0), LastError: c.lastError,
	}
	if c.node == nil {
		return s
	}
	s.Processes = slices.Clone(c.node.processes)
	if c.node.runner != nil {
		s.Mailbox = c.node.runner.mailbox.UserMessageCount()
	}
	for _, grandchild := range c.node.children {
		s.Children = append(s.Children, grandchild.snapshot())
	}
	return s
}
