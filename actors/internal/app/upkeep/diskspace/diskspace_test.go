package diskspace

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/messages/control"
)

func TestOnlyANearlyFullDiskGetsAWarning(t *testing.T) {
	assert.DeepEqual(t, statusFor("1000 101").Disk, &control.Disk{SizeBytes: 1000, FreeBytes: 101})
	assert.Assert(t, cmp.Len(statusFor("1000 101").Warnings, 0))
	assert.Assert(t, cmp.Contains(statusFor("1000 100").Warnings[0], "nearly full, with 100B free"))
	assert.Assert(t, statusFor("").Disk == nil, "the disk is not mounted")
}
