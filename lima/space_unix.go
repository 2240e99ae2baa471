//go:build unix

package lima

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/rd/config"
)

// FreeSpace is the room on the host for the instance's disks, whether or not they exist yet.
func (i *Instance) FreeSpace() (config.Size, error) {
	for dir := i.paths.Disks(); ; dir = filepath.Dir(dir) {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); !errors.Is(err, unix.ENOENT) {
			return config.Size(stat.Bavail) * config.Size(stat.Bsize), err
		}
	}
}
