package config

import (
	"fmt"
	"runtime"
)

// ErrPlatform is the answer to whatever needs the VM or the daemon, on a host that can have neither.
var ErrPlatform = fmt.Errorf("rd runs its VM on linux/amd64 only, not on %s/%s; here it can only edit and check settings", runtime.GOOS, runtime.GOARCH)

// CheckPlatform returns ErrPlatform where it applies.
func CheckPlatform() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return ErrPlatform
	}
	return nil
}
