package config

import (
	"fmt"
	"runtime"
)

// ErrPlatform reports a host that can run neither the VM nor the daemon.
var ErrPlatform = fmt.Errorf("rd runs its VM on Linux and, if it was built with cgo, on macOS, each on amd64 or arm64; "+
	"this build for %s/%s can only edit and check settings", runtime.GOOS, runtime.GOARCH)

// CheckPlatform returns ErrPlatform on such a host.
func CheckPlatform() error {
	if !hasHostagent || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return ErrPlatform
	}
	return nil
}
