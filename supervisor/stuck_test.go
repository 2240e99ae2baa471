package supervisor

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// sleeper stays in Receive for as long as each message says.
type sleeper struct{ cleanedUp *atomic.Int64 }

func (s sleeper) Start(_ context.Context, self *Self) error {
	self.Defer(func() { s.cleanedUp.Add(1) })
	return nil
}

func (sleeper) Receive(msg Message) error {
	if d, ok := msg.(time.Duration); ok {
		time.Sleep(d)
	}
	return nil
}

func (sleeper) Stop(ctx context.Context, _ StopReason) error {
	if ctx.Err() != nil {
		panic("Stop was called with no time left")
	}
	return nil
}

func TestAWorkerThatIsStuckInReceiveIsReplaced(t *testing.T) {
	for name, tc := range map[string]struct {
		limit, busy time.Duration
		restarts    int
	}{
		"stuck":              {time.Minute, time.Hour, 1},
		"back just too late": {time.Minute, time.Minute + time.Second, 1},
		"slow":               {time.Minute, 59 * time.Second, 0},
		"no limit was given": {0, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var cleanedUp atomic.Int64
				child := Spec{Name: "a", New: func() Worker { return sleeper{&cleanedUp} }, ReceiveTimeout: tc.limit, StopTimeout: time.Hour}
				tree, err := Start(t.Context(), Spec{Name: "root", Children: []Spec{child}}, Options{OnEvent: func(event Event) {
					_, panicked := errors.AsType[*PanicError](event.Err)
					assert.Check(t, !panicked, event.Err)
				}})
				assert.NilError(t, err)
				assert.NilError(t, tree.Send("a", tc.busy))
				time.Sleep(2 * time.Minute)

				got := tree.Snapshot().Children[0]
				assert.Check(t, cmp.Equal(got.State, Running))
				assert.Check(t, cmp.Equal(got.Restarts, tc.restarts))
				assert.Check(t, cmp.Equal(int(cleanedUp.Load()), tc.restarts))
				if stuck, ok := errors.AsType[*StuckError](got.LastError); assert.Check(t, cmp.Equal(ok, tc.restarts > 0)) && ok {
					assert.Check(t, cmp.Equal(stuck.Error(), "stuck for 1m0s while handling a time.Duration"))
					assert.Check(t, cmp.Contains(stuck.Stack, "sleeper.Receive"))
				}
				time.Sleep(time.Hour)
				assert.NilError(t, tree.Stop(t.Context(), ReasonShutdown))
				time.Sleep(time.Minute) // Dead letters need this to drain.
			})
		})
	}
}
