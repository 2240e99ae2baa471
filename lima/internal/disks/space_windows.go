package disks

import (
	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// FreeSpace fails, as rd makes no disks on Windows.
func FreeSpace(paths.Paths) (config.Size, error) { return 0, config.ErrPlatform }
