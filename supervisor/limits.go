package supervisor

import (
	"math/rand/v2"
	"slices"
	"time"
)

// healthyAfter is how long an actor must run for its backoff to reset.
const healthyAfter = 10 * time.Second

// delay is the wait before a restart that follows that many others.
func (b Backoff) delay(inARow int) time.Duration {
	if inARow == 0 {
		return 0
	}
	delay := b.Min
	for ; inARow > 1 && delay < b.Max; inARow-- {
		delay += min(delay, b.Max-delay)
	}
	return delay - rand.N(delay/2+1)
}

// window holds the times of recent restarts, oldest first.
type window []time.Time

// admit records a restart, unless it would be one too many.
func (w *window) admit(limit Intensity, now time.Time) bool {
	*w = slices.DeleteFunc(*w, func(t time.Time) bool { return now.Sub(t) >= limit.Period })
	if len(*w) >= limit.MaxRestarts {
		return false
	}
	*w = append(*w, now)
	return true
}
