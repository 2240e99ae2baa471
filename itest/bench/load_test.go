//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/harness"
)

// TestUnderLoad compares rd in a small guest with itself at rest.
func TestUnderLoad(t *testing.T) {
	rd := newRD(t)
	rd.RD("set", "vm.memory=1GiB", "running=true")
	rd.ImportBusybox()
	ping := func() float64 {
		return 1000 * timed(func() {
			_, err := rd.Get("/_ping")
			assert.NilError(t, err)
		})
	}
	// beside runs a container, and pings Docker until the client has returned.
	beside := func(wantCode int, args ...string) (seconds float64, pings []float64) {
		done := make(chan harness.Result, 1)
		go func() {
			var result harness.Result
			seconds = timed(func() { result = harness.Run(rd.Command(append([]string{"docker", "run"}, args...)...)) })
			done <- result
		}()
		for ; len(done) == 0; time.Sleep(100 * time.Millisecond) {
			pings = append(pings, ping())
		}
		result := <-done
		assert.Equal(t, result.Code, wantCode, result.Stderr)
		return seconds, pings
	}

	var plain, idle, hogged []float64
	for range *rounds {
		seconds, _ := beside(0, "--rm", harness.Image, "echo")
		plain = append(plain, seconds)
		for range 21 {
			time.Sleep(100 * time.Millisecond)
			idle = append(idle, ping())
		}
		_, pings := beside(137, append([]string{"--rm", harness.Image}, harness.MemoryHog...)...)
		hogged = append(hogged, pings...)
	}
	pingsOf := func(pings []float64) string {
		return fmt.Sprintf("%.1f ms, %.1f times an idle one; the slowest %.0f ms", median(pings), median(pings)/median(idle), slices.Max(pings))
	}
	fmt.Printf("\nA plain docker run: %.1f s\nA ping: %s\nA ping beside a memory hog (target 10 times): %s\n", median(plain), pingsOf(idle), pingsOf(hogged))

	for _, count := range []int{200, 1000} {
		seconds, pings := beside(0, append([]string{"-d", "--name", "many", "-p", fmt.Sprintf("23000-%d:23000-%[1]d", 23000+count-1), harness.Image}, harness.Idle...)...)
		fmt.Printf("A start with %d ports (target 25 times for 200): %.0f s, %.1f times a plain run. A ping meanwhile: %s\n", count, seconds, seconds/median(plain), pingsOf(pings))
		// The last goes with the instance, which is quicker.
		if count < 1000 {
			rd.Docker("rm", "--force", "many")
		}
	}
}
