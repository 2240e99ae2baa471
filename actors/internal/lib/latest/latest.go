// Package latest shares an actor's newest value with the goroutines that serve its clients.
package latest

import (
	"context"
	"sync"
)

// Value holds the last thing set. The zero Value holds a zero T.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Set replaces the value and wakes those who wait.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = value
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Get returns the value, and a channel that closes at the next Set.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Await returns the value once accept is true of it.
func (v *Value[T]) Await(ctx context.Context, accept func(T) bool) (T, error) {
	for {
		value, changed := v.Get()
		if accept(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}
