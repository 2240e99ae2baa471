//go:build unix

package disks

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// FreeSpace returns the free space on the host for the disks, whether or not they exist yet.
func FreeSpace(dirs paths.Paths) (config.Size, error) {
	for dir := dirs.Disks(); ; dir = filepath.Dir(dir) {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); !errors.Is(err, unix.ENOENT) {
			return config.Size(stat.Bavail) * config.Size(stat.Bsize), err
		}
	}
}
