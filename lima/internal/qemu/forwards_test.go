package qemu

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestQEMUsForwardsAreReadWithoutThatOfSSH(t *testing.T) {
	const table = `Hub -1 (net):
  Protocol[State]    FD  Source Address  Port   Dest. Address  Port RecvQ SendQ
  TCP[ESTABLISHED]   31       127.0.0.1 40001    192.168.5.15  8080     0     0
  TCP[HOST_FORWARD]  30       127.0.0.1 40001    192.168.5.15  8080     0     0
  TCP[HOST_FORWARD]  12       127.0.0.1 40000    192.168.5.15    22     0     0
`
	assert.Assert(t, cmp.DeepEqual(parseForwards(table, 40000), map[int]uint16{40001: 8080}))
}
