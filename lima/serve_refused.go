//go:build !linux && !(darwin && cgo)

package lima

import (
	"context"

	"go.uber.org/zap"

	"example.com/rd/config"
)

// RunHostagent refuses.
func (*Instance) RunHostagent(context.Context, *zap.Logger) error { return config.ErrPlatform }
