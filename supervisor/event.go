package supervisor

import "time"

// Event is a step in an actor's life. It goes to [Options.OnEvent], and to the
// worker of the actor's parent as a message.
type Event struct {
	Kind EventKind
	Time time.Time
	// Path names the actor.
	Path string
	// Err is the cause of Crashed and Parked, and what went wrong during Stopped.
	Err error
	// Reason is set for Stopped.
	Reason StopReason
	// Delay is set for Restarting.
	Delay time.Duration
}

// EventKind says what happened. Later releases may add kinds.
type EventKind string

const (
	// Started follows the start of the actor's worker and of its children.
	Started EventKind = "started"
	// Crashed comes before the actor is stopped.
	Crashed EventKind = "crashed"
	// Stopped comes after the last message that the actor sent.
	Stopped EventKind = "stopped"
	// Restarting says that the stopped actor starts again, no sooner than after Delay.
	Restarting EventKind = "restarting"
	// Parked says that the stopped actor stays down; see [Park].
	Parked EventKind = "parked"
	// Removed says that the actor has left the tree, and its name is free.
	Removed EventKind = "removed"
)
