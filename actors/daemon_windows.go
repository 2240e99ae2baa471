package actors

import (
	"context"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// RunDaemon returns an error, as Windows has no daemon.
func RunDaemon(context.Context, paths.Paths) error { return config.ErrPlatform }
