package logrotator

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func TestTheHistoryHasABoundOfItsOwn(t *testing.T) {
	r := rotator{dirs: paths.Paths{Logs: t.TempDir(), Short: "/none"}, owns: func(name paths.LogName) bool { return name == paths.EventsLog }}
	events := r.dirs.Log(paths.EventsLog)
	writeAndRotate := func(size config.Size, limits config.Logs) []string {
		assert.NilError(t, os.WriteFile(events, bytes.Repeat([]byte("\n"), int(size)), 0o600))
		assert.NilError(t, r.rotate(t.Context(), limits))
		rotated, err := filepath.Glob(events + ".*")
		assert.NilError(t, err)
		return rotated
	}
	assert.Equal(t, len(writeAndRotate(config.MiB/2, config.Logs{MaxSize: config.KiB})), 0)
	for range 3 {
		assert.Equal(t, len(writeAndRotate(config.MiB+1, config.Logs{MaxSize: config.GiB, Keep: 1000})), 1)
	}
}
