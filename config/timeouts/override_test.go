//go:build testtimeouts

package timeouts

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestOnlyTheNamedLimitsChange(t *testing.T) {
	t.Setenv("RD_TEST_TIMEOUTS", "frozenQEMU=5s,powerButton=7s")
	assert.Equal(t, FrozenQEMU.Or(time.Minute), 5*time.Second)
	assert.Equal(t, PowerButton.Or(time.Minute), 7*time.Second)
	assert.Equal(t, HungGuest.Or(time.Minute), time.Minute)
}

func TestAMistakePanics(t *testing.T) {
	for _, value := range []string{"frozen=5s", "powerButton=5", "powerButton"} {
		t.Setenv("RD_TEST_TIMEOUTS", value)
		assert.Check(t, cmp.Panics(func() { FrozenQEMU.Or(time.Minute) }), value)
	}
}
