//go:build !linux

package lima

import (
	"context"

	"go.uber.org/zap"

	"example.com/rd/config"
)

// RunHostagent refuses. On macOS, Lima's hostagent would need cgo.
func (*Instance) RunHostagent(context.Context, *zap.Logger) error { return config.ErrPlatform }
