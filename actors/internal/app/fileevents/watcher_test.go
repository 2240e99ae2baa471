package fileevents

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestOnlyWhatIsBoundIsWatched(t *testing.T) {
	root := t.TempDir()
	write := func(name string) {
		assert.NilError(t, os.MkdirAll(filepath.Dir(root+name), 0o700))
		assert.NilError(t, os.WriteFile(root+name, nil, 0o600))
	}
	for _, name := range []string{"/app/src/a", "/app/node_modules/b", "/etc/bound", "/other/c"} {
		write(name)
	}
	var w watcher
	defer w.close()
	expect := func(name string) {
		t.Helper()
		for deadline := time.After(time.Minute); ; {
			select {
			case event := <-w.events():
				paths := w.changed(event)
				assert.Assert(t, !slices.Contains(paths, root+"/etc/unbound"))
				if slices.Contains(paths, root+name) {
					return
				}
			case <-deadline:
				t.Fatalf("no event for %s", name)
			}
		}
	}
	watched := func() string {
		return strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(w.folders)), " "), root, "")
	}

	w.setRoots([]string{root + "/app", root + "/etc/bound"})
	assert.Equal(t, watched(), " /app /app/src /etc")
	write("/etc/unbound")
	write("/etc/bound")
	expect("/etc/bound")
	write("/app/new/deep/d")
	expect("/app/new/deep/d")
	assert.NilError(t, os.Rename(root+"/app/new", root+"/app/moved"))
	expect("/app/moved/deep/d")
	assert.Equal(t, watched(), " /app /app/moved /app/moved/deep /app/src /etc")
	assert.NilError(t, os.RemoveAll(root+"/app"))
	write("/app/again")
	expect("/app/again")

	w.setRoots([]string{root + "/etc/bound"})
	assert.Equal(t, watched(), "/etc")
}
