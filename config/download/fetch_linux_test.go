package download

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
)

func TestADownloadThatFillsTheDiskFreesItAgain(t *testing.T) {
	_, f := newSite(t, serve(content))
	assert.NilError(t, os.Mkdir(filepath.Dir(f.Path), 0o700))
	assert.NilError(t, os.Symlink("/dev/full", f.partial()))
	assert.ErrorIs(t, Client{}.Fetch(t.Context(), f), syscall.ENOSPC)
	assertOnly(t, f, "")
}
