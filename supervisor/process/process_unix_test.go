//go:build unix

package process_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/supervisor/process"
)

func sleeper(t *testing.T) *process.Process {
	t.Helper()
	p, err := process.Start(process.Command{Args: []string{"sleep", "600"}})
	assert.NilError(t, err)
	t.Cleanup(func() { assert.NilError(t, p.Kill()) })
	return p
}

func TestAReusedPidIsNeverSignalled(t *testing.T) {
	stranger := sleeper(t)
	earlier, otherBoot := stranger.Identity, stranger.Identity
	earlier.StartTime--
	otherBoot.BootID = "another"
	for _, stale := range []process.Identity{earlier, otherBoot, {}} {
		assert.Assert(t, !stale.Alive())
		assert.ErrorIs(t, stale.Signal(syscall.SIGKILL), os.ErrProcessDone)
		assert.NilError(t, stale.Kill())
		assert.NilError(t, stale.Wait(t.Context()))
	}
	assert.Assert(t, stranger.Alive())
}

func TestAnIdentityAloneEndsAProcessAndNoOther(t *testing.T) {
	target, other := sleeper(t), sleeper(t)
	assert.NilError(t, target.Identity.Kill())
	assert.Assert(t, !target.Alive())
	assert.Assert(t, other.Alive())
}

func TestAStoppedProcessStillGetsItsPoliteSignal(t *testing.T) {
	p := sleeper(t)
	assert.NilError(t, p.Signal(syscall.SIGSTOP))
	assert.NilError(t, p.Stop(t.Context(), syscall.SIGTERM))
	assert.Error(t, p.Err(), "signal: terminated")
}

func TestAProgramThatCannotBeRecordedNeverRuns(t *testing.T) {
	trace, full := filepath.Join(t.TempDir(), "ran"), errors.New("disk full")
	_, err := process.Start(process.Command{
		Args:   []string{"touch", trace},
		Record: func(process.Identity) error { return full },
	})
	assert.ErrorIs(t, err, full)
	_, err = os.Stat(trace)
	assert.ErrorIs(t, err, os.ErrNotExist)
}
