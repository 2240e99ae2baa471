package root

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"gotest.tools/v3/assert"

	"example.com/rd/actors/journal"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

func TestTheStackOfAStuckActorIsInTheLog(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	h := NewHistory(zap.New(core), func(journal.Event) {})
	h.Lifecycle(supervisor.Event{Kind: supervisor.Crashed, Path: "app", Err: &supervisor.StuckError{Stack: "app.(*App).Receive"}})
	assert.Equal(t, logs.FilterMessageSnippet("app.(*App).Receive").Len(), 1)
}

type kernelPanic []string

func (kernelPanic) Error() string           { return "panicked" }
func (p kernelPanic) PanicReport() []string { return p }

func TestAPanicsReportIsInTheEventAndTheLog(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	var recorded journal.Event
	h := NewHistory(zap.New(core), func(event journal.Event) { recorded = event })
	report := []string{"Kernel panic - not syncing: why", "Call Trace:"}
	h.Lifecycle(supervisor.Event{Kind: supervisor.Crashed, Path: "app/vm/hostagent", Err: kernelPanic(report)})
	assert.DeepEqual(t, recorded.Console, report)
	assert.Equal(t, logs.FilterMessageSnippet("why\nCall Trace:").Len(), 1)
}

func TestAnActorHasRecoveredOnlyOnceItHasServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovered := make(chan journal.Event, 10)
		h := NewHistory(zap.NewNop(), func(event journal.Event) {
			if event.Type == journal.Recovered {
				recovered <- event
			}
		})
		crashAndRun := func(length time.Duration) {
			for _, path := range []string{"app/engine", "processes/web"} {
				h.Lifecycle(supervisor.Event{Kind: supervisor.Crashed, Path: path, Time: time.Now(), Err: errors.New("broken")})
				h.Lifecycle(supervisor.Event{Kind: supervisor.Started, Path: path, Time: time.Now()})
			}
			time.Sleep(length)
			synctest.Wait()
		}
		crashAndRun(provenAfter - time.Second)
		crashAndRun(provenAfter - time.Second)
		assert.Equal(t, len(recovered), 0)

		crashAndRun(provenAfter)
		assert.Equal(t, len(recovered), 1)
		assert.Equal(t, (<-recovered).Message, "in 18s from: broken")

		h.Status(control.Status{Conditions: []control.Condition{{Type: control.Settled, Status: control.True, LastTransitionTime: time.Now()}}})
		assert.Equal(t, (<-recovered).Actor, "app/engine")
	})
}
