package activity

import (
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

func TestTheGateShutsOnlyAfterTheLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		leave := g.Enter(t.Context())
		time.Sleep(time.Hour)
		assert.Assert(t, !g.CloseIfUnusedFor(time.Minute))
		leave()
		time.Sleep(59 * time.Second)
		assert.Assert(t, !g.CloseIfUnusedFor(time.Minute))
		time.Sleep(time.Second)
		assert.Assert(t, g.CloseIfUnusedFor(time.Minute))
	})
}

func TestAUserAtAShutGateIsNoticedAndWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		assert.Assert(t, g.CloseIfUnusedFor(0))
		entered := make(chan func(), 1)
		go func() { entered <- g.Enter(t.Context()) }()
		assert.NilError(t, g.AwaitUser(t.Context()))
		synctest.Wait()
		assert.Equal(t, len(entered), 0)
		g.Open()
		(<-entered)()
	})
}
