package config

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestASaveReachesAFileThatIsOpenOrHasAnotherName(t *testing.T) {
	path := saved(t, "vm.cpus = 100\n")
	editor, err := os.Open(path)
	assert.NilError(t, err)
	assert.NilError(t, update(t, path, "vm.cpus=3"))
	assert.NilError(t, editor.Close())
	assert.Equal(t, content(t, path), "vm.cpus = 3\n")
	beside, err := os.ReadDir(filepath.Dir(path))
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(beside, 1))

	link := filepath.Join(t.TempDir(), "rd.toml")
	assert.NilError(t, os.Link(path, link))
	assert.NilError(t, update(t, link, "vm.cpus=4"))
	assert.Equal(t, content(t, path), "vm.cpus = 4\n")
}
