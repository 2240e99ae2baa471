package actors

import (
	"context"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// RunDaemon refuses.
func RunDaemon(context.Context, paths.Paths) error { return config.ErrPlatform }
