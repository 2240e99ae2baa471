//go:build !testtimeouts

package timeouts

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestAReleaseIgnoresTheVariable(t *testing.T) {
	t.Setenv("RD_TEST_TIMEOUTS", "frozenQEMU=5s")
	assert.Equal(t, FrozenQEMU.Or(time.Minute), time.Minute)
}
