package harness

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// recorder notes a failure, and keeps it from the real test.
type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Fail() { r.failed = true }

func TestEmulatorBugsAreCountedOnceAndBounded(t *testing.T) {
	t.Setenv(runVariable, t.TempDir())
	test := &recorder{TB: t}
	in := &Instance{T: test}
	for count := 1; count <= maxEmulatorBugs()+1; count++ {
		assert.Assert(t, !test.failed)
		for range 2 {
			in.recordEmulatorBug(Event{Time: time.Unix(int64(count), 0)})
		}
		assert.Equal(t, countEmulatorBugs(), count)
	}
	assert.Assert(t, test.failed)
}
