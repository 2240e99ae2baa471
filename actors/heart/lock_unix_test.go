//go:build unix

package heart

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config/paths"
)

func TestTheLockHasOneHolder(t *testing.T) {
	dirs := paths.Paths{Data: filepath.Join(t.TempDir(), "data"), Short: "/unused"}
	assert.Assert(t, !Held(dirs))
	_, err := os.Stat(dirs.Data)
	assert.ErrorIs(t, err, os.ErrNotExist)

	for range 2 {
		lock, err := TryLock(dirs)
		assert.NilError(t, err)
		assert.Assert(t, Held(dirs) && lock.covers(dirs.Data))
		_, err = TryLock(dirs)
		assert.ErrorIs(t, err, ErrLocked)
		lock.Release()
		assert.Assert(t, !Held(dirs))
	}
}

func TestALockDoesNotCoverAnotherFolderOfTheSameName(t *testing.T) {
	for name, remove := range map[string]func(string) error{
		"removed": os.Remove,
		"moved":   func(path string) error { return os.Rename(path, path+".old") },
	} {
		dirs := paths.Paths{Data: filepath.Join(t.TempDir(), "data"), Short: "/unused"}
		old, err := TryLock(dirs)
		assert.NilError(t, err)
		assert.NilError(t, remove(dirs.Data))
		assert.Assert(t, !old.covers(dirs.Data), name)

		current, err := TryLock(dirs)
		assert.NilError(t, err, name)
		assert.Assert(t, current.covers(dirs.Data) && !old.covers(dirs.Data), name)
		old.Release()
		current.Release()
	}
}
