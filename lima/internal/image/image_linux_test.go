package image

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config/store"
)

// smallImage has a large hole in each file.
func smallImage(t *testing.T) string {
	t.Helper()
	dir, m := t.TempDir(), manifest{ID: builtID(), Checksums: map[string]uint32{}}
	for _, name := range files {
		path := filepath.Join(dir, name)
		patch(t, path, 70_000, name)
		patch(t, path, 1<<30, "end")
		sum, err := checksum(t.Context(), path)
		assert.NilError(t, err)
		m.Checksums[name] = sum
	}
	assert.NilError(t, store.Write(filepath.Join(dir, manifestName), m))
	return dir
}

func patch(t *testing.T, path string, offset int64, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	assert.NilError(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte(text), offset)
	assert.NilError(t, err)
}

func TestACopyStaysSparseWhereverTheHolesWere(t *testing.T) {
	from, to := smallImage(t), filepath.Join(t.TempDir(), "system")
	patch(t, filepath.Join(from, Disk), 1<<20, string(make([]byte, 8<<20)))
	assert.NilError(t, copyImage(t.Context(), from, to))
	assert.Equal(t, IDIn(to), builtID())
	var stat syscall.Stat_t
	assert.NilError(t, syscall.Stat(filepath.Join(to, Disk), &stat))
	assert.Equal(t, stat.Size, int64(1<<30+3))
	assert.Assert(t, stat.Blocks*512 < 4<<20)
}

func TestADamagedImageIsNotCopied(t *testing.T) {
	from, to := smallImage(t), filepath.Join(t.TempDir(), "system")
	patch(t, filepath.Join(from, Disk), 5<<20, "x")
	assert.ErrorIs(t, copyImage(t.Context(), from, to), errChecksum)
	assert.Equal(t, IDIn(to), "")
}
