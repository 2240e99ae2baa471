package lima

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/config/procrecord"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/disks"
	"example.com/rd/lima/internal/owned"
	"example.com/rd/supervisor/process"
)

func tempInstance(t *testing.T) *Instance {
	t.Helper()
	dir := t.TempDir()
	return Open(paths.Paths{Data: dir, Logs: dir, Sockets: dir, LimaHome: filepath.Join(dir, "lima"), Short: "/none"})
}

func TestAFolderIsOursOnlyByMarkerOrIntent(t *testing.T) {
	i := tempInstance(t)
	assert.NilError(t, os.Mkdir(i.paths.Disks(), 0o700))
	assert.ErrorContains(t, i.Delete(t.Context()), "owner marker")

	// As if the daemon had died while it made the disks, and the user had then put others in their place.
	assert.NilError(t, os.Mkdir(i.paths.DisksStaging(), 0o700))
	assert.NilError(t, store.Write(i.paths.Intent(), []owned.Folder{owned.StagingDisks, owned.Disks, "../elsewhere"}))
	assert.Assert(t, cmp.Len(i.Leftovers(), 1))
	assert.NilError(t, i.Halt(t.Context()))
	left, err := filepath.Glob(filepath.Join(i.paths.Data, "*"))
	assert.NilError(t, err)
	assert.DeepEqual(t, left, []string{i.paths.Disks()})
}

func TestDisksThatWereMovedAreNotReplacedAndALinkIsFollowed(t *testing.T) {
	i, elsewhere := tempInstance(t), filepath.Join(t.TempDir(), "disks")
	assert.NilError(t, disks.Create(t.Context(), i.paths, config.GiB))
	assert.NilError(t, store.Write(i.paths.DisksRecord(), true))
	assert.NilError(t, os.Rename(i.paths.Disks(), elsewhere))
	assert.ErrorContains(t, disks.Ensure(t.Context(), i.paths, Preparation{}, false), "never replaces it")

	assert.NilError(t, os.Symlink(elsewhere, i.paths.Disks()))
	assert.NilError(t, i.Delete(t.Context()))
	_, err := os.Stat(elsewhere)
	assert.ErrorIs(t, err, os.ErrNotExist)
	left, err := os.ReadDir(i.paths.Data)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(left, 0))
}

func TestACopyOfAnInstanceLeavesTheOriginalsProcessesAlone(t *testing.T) {
	original, copied := tempInstance(t), tempInstance(t)
	p, err := process.Start(process.Command{Args: []string{"sleep", "600"}, Record: procrecord.Writer[process.Identity](original.paths.HostagentRecord())})
	assert.NilError(t, err)
	assert.NilError(t, os.CopyFS(copied.paths.Data, os.DirFS(original.paths.Data)))
	assert.NilError(t, copied.Halt(t.Context()))
	assert.Assert(t, p.Alive())
	assert.NilError(t, original.Halt(t.Context()))
	assert.Assert(t, !p.Alive())
}

func TestVersion1MarkerOpens(t *testing.T) {
	i := tempInstance(t)
	assert.NilError(t, os.Mkdir(i.paths.Disks(), 0o700))
	assert.NilError(t, os.WriteFile(filepath.Join(i.paths.Disks(), "rd-owner.json"), []byte(`{"version": 1, "data": {"owner": "rd"}}`), 0o600))
	assert.Assert(t, i.Created())
}
