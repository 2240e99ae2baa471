package lima

import "runtime/debug"

// Version is that of the Lima module in this program.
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
