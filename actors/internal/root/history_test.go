package root

import (
	"errors"
	"testing"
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

func TestOnlyAnActorThatSettledDependsOnWaitsForItToRecover(t *testing.T) {
	var recovered []string
	h := NewHistory(zap.NewNop(), func(event journal.Event) {
		if event.Type == journal.Recovered {
			recovered = append(recovered, event.Actor)
		}
	})
	crashedAt := time.Now().Add(-time.Minute)
	for _, path := range []string{"app/engine", "app/upkeep/clock"} {
		h.Lifecycle(supervisor.Event{Kind: supervisor.Crashed, Path: path, Time: crashedAt, Err: errors.New("broken")})
		h.Lifecycle(supervisor.Event{Kind: supervisor.Started, Path: path, Time: crashedAt})
	}
	assert.DeepEqual(t, recovered, []string{"app/upkeep/clock"})
	h.Status(control.Status{Conditions: []control.Condition{{Type: control.Settled, Status: control.True, LastTransitionTime: time.Now()}}})
	assert.DeepEqual(t, recovered, []string{"app/upkeep/clock", "app/engine"})
}
