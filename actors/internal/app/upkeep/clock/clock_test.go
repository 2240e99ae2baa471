package clock

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestASlowAnswerIsNoWrongClock(t *testing.T) {
	asked := time.Unix(1000, 0)
	for _, tc := range []struct{ guests, answered, want time.Duration }{
		{0, 0, 0}, {20 * time.Second, 30 * time.Second, 0}, {-time.Hour, time.Second, time.Hour}, {time.Minute, time.Second, -59 * time.Second},
	} {
		assert.Check(t, cmp.Equal(correction(asked, asked.Add(tc.guests), asked.Add(tc.answered)), tc.want))
	}
}
