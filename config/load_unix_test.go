//go:build unix

package config

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

// On Windows, making a link takes a privilege.
func TestADanglingLinkIsNotTakenForAMissingFile(t *testing.T) {
	dangling := filepath.Join(t.TempDir(), "rd.toml")
	assert.NilError(t, os.Symlink("gone", dangling))
	for path, want := range map[string]string{dangling: "is a link to gone", dangling + "/rd/rd.toml": "a link to gone"} {
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}
