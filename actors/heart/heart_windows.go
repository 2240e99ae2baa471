package heart

import (
	"context"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// Lock is never held, because no daemon runs on this platform.
type Lock struct{}

// TryLock returns config.ErrPlatform.
func TryLock(paths.Paths) (*Lock, error) { return nil, config.ErrPlatform }

// Held is never true.
func Held(paths.Paths) bool { return false }

// Release does nothing.
func (*Lock) Release() {}

// Spawn returns config.ErrPlatform.
func Spawn(paths.Paths, *Lock) error { return config.ErrPlatform }

// Run returns config.ErrPlatform.
func Run(context.Context, paths.Paths, func(context.Context) error) error { return config.ErrPlatform }
