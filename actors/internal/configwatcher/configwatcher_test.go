package configwatcher

import (
	"os"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestEachStateIsReportedOnceAndOnlyWhenQuiet(t *testing.T) {
	for polls, want := range map[string]string{
		"aaaaaa":    "..a...",
		"aabbcdddd": ".......d.",
		"aaabaaa":   "..a...a",
	} {
		var c debouncer
		reported := ""
		for _, state := range polls {
			if c.after(sample{problem: string(state)}) {
				reported += string(state)
			} else {
				reported += "."
			}
		}
		assert.Equal(t, reported, want)
	}
}

func TestAFileThatIsPutBackIsAChange(t *testing.T) {
	w := Watcher{Path: t.TempDir() + "/rd.toml"}
	save := func(path string) {
		assert.NilError(t, os.WriteFile(path, []byte("same"), 0o600))
		assert.NilError(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	}
	save(w.Path)
	_, before := w.poll()
	save(w.Path + ".copy")
	assert.NilError(t, os.Rename(w.Path+".copy", w.Path))
	_, after := w.poll()
	assert.Assert(t, before != after)
}
