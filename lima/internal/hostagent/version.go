package hostagent

import (
	"runtime/debug"

	"github.com/lima-vm/lima/v2/pkg/version"
)

// Lima's own build sets this with a linker flag, which `go install` cannot pass.
func init() { version.Version = Version() }

// Version returns the version of the Lima module in this program.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/lima-vm/lima/v2" {
				return module.Version
			}
		}
	}
	return "unknown"
}
