package actors

import (
	"context"

	"example.com/rd/config"
)

// RunDaemon refuses.
func RunDaemon(context.Context, config.Paths) error { return config.ErrPlatform }
