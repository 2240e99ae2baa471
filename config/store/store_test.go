package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config/store"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	_, err := store.Read[int](path)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	assert.NilError(t, store.Write(path, 7))
	seven, err := store.Read[int](path)
	assert.NilError(t, err)
	assert.Equal(t, seven, 7)

	for content, want := range map[string]error{
		"":                           store.ErrDamaged,
		`{"version": 1, "data": `:    store.ErrDamaged,
		`{"version": 1, "data": []}`: store.ErrDamaged,
		`{"version": 2, "data": []}`: store.ErrNewer,
	} {
		assert.NilError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := store.Read[int](path)
		assert.ErrorIs(t, err, want, content)
	}
}

func TestRemoveDeletesUnfinishedWritesAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.json", ".a.json123", ".a.json.swp"} {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	assert.NilError(t, store.Remove(filepath.Join(dir, "a.json")))
	assert.NilError(t, store.Remove(filepath.Join(dir, "a.json")))
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	assert.NilError(t, err)
	assert.DeepEqual(t, left, []string{filepath.Join(dir, ".a.json.swp")})
}
