package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/messages/control"
)

const requestTimeout = 5 * time.Second

// Decode parses JSON.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	assert.NilError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// Status returns what `rd status` shows.
func (in *Instance) Status() control.Status {
	in.T.Helper()
	return Decode[control.Status](in.T, in.RD("status", "-o", "json"))
}

// Tree returns what `rd tree` shows. It asks the daemon itself if it can, which costs no process.
func (in *Instance) Tree() control.Node {
	in.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if tree, err := control.NewClient(in.Path("controlSocket")).Tree(ctx); err == nil {
		return tree
	}
	return Decode[control.Node](in.T, in.RD("tree", "-o", "json"))
}

// Event is a line of `rd events`.
type Event struct {
	Time                 time.Time
	Actor, Type, Message string
	RecoverySeconds      float64
	Console              []string
}

// Events lists the history after a moment.
func (in *Instance) Events(after time.Time) (events []Event) {
	in.T.Helper()
	for line := range strings.Lines(in.RD("events", "-o", "json")) {
		event := Decode[Event](in.T, line)
		if event.IsEmulatorBug() {
			in.recordEmulatorBug(event)
		}
		if event.Time.After(after) {
			events = append(events, event)
		}
	}
	return events
}

// Await polls until a condition holds. It slows down as it goes on, to leave the processors to the guest.
func (in *Instance) Await(what string, condition func() bool) {
	in.T.Helper()
	in.await(what, time.Second, condition)
}

// AwaitOften is Await for a cheap condition, when the moment at which it holds matters.
func (in *Instance) AwaitOften(what string, condition func() bool) {
	in.T.Helper()
	in.await(what, 20*time.Millisecond, condition)
}

func (in *Instance) await(what string, longestPause time.Duration, condition func() bool) {
	in.T.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 10 * time.Millisecond; !condition(); pause = min(pause+pause/2, longestPause) {
		if time.Now().After(deadline) {
			in.T.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// TryStatus returns the status through the Go client, which costs no process. It is zero while no daemon answers.
func (in *Instance) TryStatus() control.Status {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	status, _ := control.NewClient(in.Path("controlSocket")).Status(ctx)
	return status
}

// AwaitStage waits until a start has reached a stage.
func (in *Instance) AwaitStage(stage string) {
	in.T.Helper()
	in.Await("the stage is "+stage, func() bool { return strings.Contains(in.TryStatus().Condition(control.Settled).Message, stage) })
}

// AwaitSettled waits until what was asked for has happened.
func (in *Instance) AwaitSettled() {
	in.T.Helper()
	in.Await("all is settled", func() bool { return in.TryStatus().Condition(control.Settled).Status == control.True })
}

// AwaitGeneration waits until a generation, or a later one, has settled.
func (in *Instance) AwaitGeneration(generation int64) {
	in.T.Helper()
	in.Await(fmt.Sprint("generation ", generation, " is settled"), func() bool {
		settled := in.TryStatus().Condition(control.Settled)
		return settled.Status == control.True && settled.ObservedGeneration >= generation
	})
}

// AwaitEvent waits for an event of an actor after a moment.
func (in *Instance) AwaitEvent(after time.Time, actor, kind string) (found Event) {
	in.T.Helper()
	var seen fs.FileInfo
	in.Await(fmt.Sprint(actor, " has ", kind), func() bool {
		// Each `rd events` takes processor time from the guest, so it runs only when the log has changed.
		now, err := os.Stat(filepath.Join(in.Path("logs"), "events.log"))
		if err == nil && seen != nil && os.SameFile(now, seen) && now.Size() == seen.Size() {
			return false
		}
		seen = now
		events := in.Events(after)
		i := slices.IndexFunc(events, func(e Event) bool { return e.Actor == actor && e.Type == kind })
		if i >= 0 {
			found = events[i]
		}
		return i >= 0
	})
	return found
}
