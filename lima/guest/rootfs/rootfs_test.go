package rootfs

import (
	"testing"

	"gotest.tools/v3/assert"
)

// Change these values only with a deliberate change to the guest.
func TestTheHashesAreThoseOfTheRelease(t *testing.T) {
	const cost = "every user would build a new image and lose their saved guest"
	assert.Equal(t, Hash(Recipe), "dd926b8cf126dc71", cost)
	assert.Equal(t, Hash(Cloud), "c954613ccd02118a", cost)
}
