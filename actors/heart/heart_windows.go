package heart

import (
	"context"

	"example.com/rd/config"
)

// Lock cannot be had, as no daemon runs on this platform.
type Lock struct{}

// TryLock refuses.
func TryLock(config.Paths) (*Lock, error) { return nil, config.ErrPlatform }

// Held is never true.
func Held(config.Paths) bool { return false }

// Release does nothing.
func (*Lock) Release() {}

// Spawn refuses.
func Spawn(config.Paths, *Lock) error { return config.ErrPlatform }

// Run refuses.
func Run(context.Context, config.Paths, func(context.Context) error) error { return config.ErrPlatform }
