package supervisor_test

import (
	"runtime"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
)

func TestRestartsKeepNoMemory(t *testing.T) {
	started := make(chan struct{}, 1)
	spec := supervisor.Spec{Name: "root", Children: []supervisor.Spec{{Name: "a"}}}
	tree, err := supervisor.Start(t.Context(), spec, supervisor.Options{OnEvent: func(e supervisor.Event) {
		if e.Kind == supervisor.Started && e.Path == "a" {
			started <- struct{}{}
		}
	}})
	assert.NilError(t, err)
	<-started
	heapAfter := func(restarts int) int64 {
		for range restarts {
			assert.NilError(t, tree.Restart(t.Context(), "a"))
			<-started
		}
		runtime.GC()
		runtime.GC() // the first leaves what pools hold
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}
	const restarts, bytesEach = 5000, 50
	before := heapAfter(500)
	grown := heapAfter(restarts) - before
	assert.Check(t, grown < restarts*bytesEach, "the heap grew by %d bytes", grown)
	assert.NilError(t, tree.Stop(t.Context(), supervisor.ReasonShutdown))
}
