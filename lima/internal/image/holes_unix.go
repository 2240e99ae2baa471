//go:build unix

package image

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// nextData skips a hole, and returns io.EOF if nothing follows.
func nextData(file *os.File, offset int64) (int64, error) {
	data, err := file.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return 0, io.EOF
	}
	return data, err
}
