// Package activity lets the vm fall asleep only between the uses of its guest. It is shared
// memory and not a message, since a request must either come before that moment or wait for the waking.
package activity

import (
	"context"
	"sync"
	"time"

	"example.com/rd/actors/internal/lib/latest"
)

// Gate counts the guest's users. The zero Gate is open.
type Gate struct {
	mu      sync.Mutex
	lastUse time.Time
	// These change only under mu.
	users  latest.Value[int]
	closed latest.Value[bool]
}

// Enter begins a use, and returns when the gate is open or ctx has ended. Its result ends the use.
func (g *Gate) Enter(ctx context.Context) (leave func()) {
	g.count(1)
	_, _ = g.closed.Await(ctx, func(closed bool) bool { return !closed }) // the caller's next step notices ctx
	return func() { g.count(-1) }
}

// Touch is a use that takes no time.
func (g *Gate) Touch() { g.count(0) }

func (g *Gate) count(more int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	users, _ := g.users.Get()
	g.users.Set(users + more)
	g.lastUse = time.Now()
}

// UnusedFor reports whether nobody has used the guest for so long.
func (g *Gate) UnusedFor(d time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.unusedFor(d)
}

func (g *Gate) unusedFor(d time.Duration) bool {
	users, _ := g.users.Get()
	return users == 0 && time.Since(g.lastUse) >= d
}

// CloseIfUnusedFor reports whether it has closed the gate. Users then wait until Open.
func (g *Gate) CloseIfUnusedFor(d time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	unused := g.unusedFor(d)
	if unused {
		g.closed.Set(true)
	}
	return unused
}

// Open lets users in.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Set(false)
}

// AwaitUser returns nil once there is one, whether in or waiting.
func (g *Gate) AwaitUser(ctx context.Context) error {
	_, err := g.users.Await(ctx, func(users int) bool { return users > 0 })
	return err
}
