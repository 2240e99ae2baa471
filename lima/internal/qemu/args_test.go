package qemu

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config/paths"
	"example.com/rd/lima/internal/backend"
)

func TestACommaInAPathAddsNoQEMUOption(t *testing.T) {
	const odd = "/a,restrict=off"
	args := qemuArgs(paths.Paths{Data: odd, Logs: odd, Sockets: odd, LimaHome: odd}, bootPlan{}, 22)
	for n, arg := range args {
		if n == 0 || args[n-1] != "-kernel" && args[n-1] != "-initrd" {
			assert.Assert(t, !strings.Contains(arg, odd), arg)
		}
	}
	assert.Assert(t, cmp.Contains(strings.Join(args, " "), ",restrict=on,"))
	open := qemuArgs(paths.Paths{}, bootPlan{Hardware: backend.Hardware{Outbound: true}}, 22)
	assert.Assert(t, cmp.Contains(strings.Join(open, " "), ",restrict=off,"))
}
