package messages

import "runtime/debug"

// Version is this program's, as Go recorded it: a tag, or the time and hash of a commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
