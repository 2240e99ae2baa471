package image

import "os"

// nextData skips no holes, and returns io.EOF if nothing follows.
func nextData(file *os.File, offset int64) (int64, error) {
	_, err := file.ReadAt(make([]byte, 1), offset)
	return offset, err
}
