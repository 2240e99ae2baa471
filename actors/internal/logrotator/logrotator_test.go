package logrotator

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func TestTheHistoryHasABoundOfItsOwn(t *testing.T) {
	r := Rotator{Paths: paths.Paths{Logs: t.TempDir(), Short: "/none"}, ReopenConsole: func(context.Context) error { return nil }}
	events := r.Paths.Log(paths.EventsLog)
	writeAndSweep := func(size config.Size, spec Spec) []string {
		assert.NilError(t, os.WriteFile(events, bytes.Repeat([]byte("\n"), int(size)), 0o600))
		assert.NilError(t, r.sweep(t.Context(), spec))
		rotated, err := filepath.Glob(events + ".*")
		assert.NilError(t, err)
		return rotated
	}
	assert.Equal(t, len(writeAndSweep(config.MiB/2, Spec{MaxSize: config.KiB})), 0)
	for range 3 {
		assert.Equal(t, len(writeAndSweep(config.MiB+1, Spec{MaxSize: config.GiB, Keep: 1000})), 1)
	}
}
