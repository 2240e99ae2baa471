package setup

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/actors/internal/lib/cluster"
)

// With another hash, a new rd would restart the control plane that an earlier one has started.
func TestKeysPackAsInTheFirstRelease(t *testing.T) {
	keys := cluster.Keys{cluster.CA: {Certificate: "a", Key: "b"}, cluster.Admin: {Certificate: "c", Key: "d"}}
	assert.Equal(t, fmt.Sprintf("%.8x", sha256.Sum256(packKeys(keys))), "0d3c0a3eca4ac631")
}
