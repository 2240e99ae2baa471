package config

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func update(t *testing.T, path, pair string) error {
	t.Helper()
	return Update(t.Context(), path, func(before Source) (Source, error) {
		after, _, err := set(string(before.Data), pair)
		return after, err
	})
}

func content(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(data)
}

func TestAReadOnlyFileIsRefusedOnlyIfItWouldChange(t *testing.T) {
	path := saved(t, "vm.cpus = 2\n")
	assert.NilError(t, os.Chmod(path, 0o444))
	assert.NilError(t, update(t, path, "vm.cpus=2"))
	assert.ErrorContains(t, update(t, path, "vm.cpus=3"), "is read-only")
	assert.Equal(t, content(t, path), "vm.cpus = 2\n")
}

func TestConcurrentUpdatesLoseNone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "rd.toml")
	var updates sync.WaitGroup
	for i := range 20 {
		updates.Go(func() { assert.Check(t, update(t, path, fmt.Sprintf("processes.p%d.command=x", i))) })
	}
	updates.Wait()
	file, err := Load(path)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(file.Settings.Processes, 20))
}
