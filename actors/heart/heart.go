// Package heart keeps the daemon alive, as Erlang's heart does, and makes it single.
//
// The heart is the daemon's parent. It starts a new daemon when one dies uncleanly
// or stops beating. If the heart dies, the daemon stops its tree, leaving the
// guest running, and becomes the heart of a new one.
//
// It is rd's own wiring and may change in any release.
package heart

import (
	"errors"
	"time"
)

const (
	// BeatInterval is how often the daemon shows that it is alive.
	BeatInterval = time.Second
	// RestartExitCode is how the daemon's process reports ErrRestart.
	RestartExitCode = 75

	// missedBeats are counted in ticks, which a suspended host does not use up.
	missedBeats  = 30
	healthyAfter = 10 * time.Second
	longestPause = 10 * time.Second
)

// ErrRestart is the end of a daemon that wants a successor.
var ErrRestart = errors.New("restarting")

// ErrLocked reports that a daemon, or a command that stands in for one, has the instance.
var ErrLocked = errors.New("the daemon is already running")
