package disks

import (
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func TestDamageThatTheGuestRecordedIsSeen(t *testing.T) {
	dirs := paths.Paths{Data: t.TempDir()}
	assert.NilError(t, Create(t.Context(), dirs, config.GiB))
	disk := dirs.DataDisk()
	assert.Assert(t, isCleanExt4(disk))
	assert.NilError(t, exec.Command("/usr/sbin/debugfs", "-w", "-R", "ssv state 2", disk).Run())
	assert.Assert(t, !isCleanExt4(disk))
}
