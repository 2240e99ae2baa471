package supervisor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
)

func withChildren(count int) supervisor.Spec {
	root := supervisor.Spec{Name: "root"}
	for i := range count {
		root.Children = append(root.Children, supervisor.Spec{Name: fmt.Sprint(i), New: supervisor.Task(func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})})
	}
	return root
}

// Growth is linear if the times for each child stay the same.
func BenchmarkChildren(b *testing.B) {
	for _, count := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			spec, spent := withChildren(count), map[string]time.Duration{}
			for b.Loop() {
				last := time.Now()
				lap := func(name string) { spent[name], last = spent[name]+time.Since(last), time.Now() }
				tree, err := supervisor.Start(b.Context(), spec, supervisor.Options{})
				assert.NilError(b, err)
				lap("start")
				assert.Equal(b, len(tree.Snapshot().Children), count)
				lap("snapshot")
				assert.NilError(b, tree.Stop(b.Context(), supervisor.ReasonShutdown))
				lap("stop")
			}
			for name, total := range spent {
				b.ReportMetric(float64(total.Nanoseconds())/float64(b.N*count), name+"-ns/child")
			}
		})
	}
}

// Each crash is the first of a new tree, as a later one waits for its backoff.
func BenchmarkRestart(b *testing.B) {
	var spent time.Duration
	for b.Loop() {
		started := make(chan time.Time, 2)
		tree, err := supervisor.Start(b.Context(), withChildren(1), supervisor.Options{OnEvent: func(e supervisor.Event) {
			if e.Path == "0" && e.Kind == supervisor.Started {
				started <- e.Time
			}
		}})
		assert.NilError(b, err)
		<-started
		killed := time.Now()
		assert.NilError(b, tree.Kill(b.Context(), "0"))
		spent += (<-started).Sub(killed)
		assert.NilError(b, tree.Stop(b.Context(), supervisor.ReasonShutdown))
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "restart-ns")
}
