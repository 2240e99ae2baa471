package lima

import "example.com/rd/config"

// FreeSpace is unknown where no disks can be made.
func (*Instance) FreeSpace() (config.Size, error) { return 0, config.ErrPlatform }
