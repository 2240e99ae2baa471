//go:build !linux && !(darwin && cgo)

package hostagent

import (
	"context"
	"os"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// Run fails, as Lima's hostagent does not build for this platform.
func Run(context.Context, paths.Paths, chan os.Signal) error { return config.ErrPlatform }
