package qemu

import (
	"context"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"
)

func TestServeDNSFailsWhenTheGuestKeepsRefusingThePort(t *testing.T) {
	t.Parallel()
	s := startStandIn(t, func(s *standIn) { s.Plan.Hardware.Outbound, s.refuses = true, requestSetDNSPort })
	assert.Error(t, s.ServeDNS(t.Context()), "the guest refuses the port of the DNS relay: cannot do that")
	assert.Equal(t, strings.Count(s.history(), "guest:resolver"), maxDNSRefusals)
}

func TestServeDNSRunsUntilItsContextEnds(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		adjust   func(*standIn)
		requests int
	}{
		"a guest that accepts":   {func(s *standIn) { s.Plan.Hardware.Outbound = true }, 1},
		"a guest that is busy":   {func(s *standIn) { s.Plan.Hardware.Outbound, s.busy = true, true }, maxDNSRefusals + 1},
		"no outbound network":    {func(*standIn) {}, 0},
		"a guest of an older rd": {func(s *standIn) { s.Plan.Hardware.Outbound, s.Platform = true, platform{} }, 0},
	} {
		s := startStandIn(t, tc.adjust)
		ctx, cancel := context.WithCancel(t.Context())
		returnedEarly := make(chan bool)
		go func() {
			assert.Check(t, s.ServeDNS(ctx), name)
			returnedEarly <- ctx.Err() == nil
		}()
		poll.WaitOn(t, func(poll.LogT) poll.Result {
			if count := strings.Count(s.history(), "guest:resolver"); count < tc.requests {
				return poll.Continue("%s: %d requests", name, count)
			}
			return poll.Success()
		}, poll.WithTimeout(time.Minute))
		// A round trip to QEMU gives a ServeDNS that does not block the time to return.
		assert.NilError(t, s.command(ctx, checkControlPortOpen))
		cancel()
		assert.Assert(t, !<-returnedEarly, name)
		assert.Equal(t, s.history() == "", tc.requests == 0, name)
	}
}
