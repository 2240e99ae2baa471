package image

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func orderOf(cache, image string) Order {
	o := Order{Paths: paths.Paths{Cache: cache}, Settings: config.Defaults()}
	o.Settings.VM.Image, o.Settings.Network.Outbound = image, false
	return o
}

func stock(t *testing.T, o Order, m manifest) string {
	t.Helper()
	dir := filepath.Join(o.images(), m.ID)
	assert.NilError(t, os.MkdirAll(dir, 0o755))
	for _, name := range files {
		patch(t, filepath.Join(dir, name), 0, name)
	}
	assert.NilError(t, seal(t.Context(), dir, m))
	return dir
}

func TestEachSettingTakesOnlyItsOwnImage(t *testing.T) {
	cache := t.TempDir()
	auto, build, download, own := orderOf(cache, config.Auto), orderOf(cache, config.Build), orderOf(cache, config.Download), orderOf(cache, "/mine")
	cached := func() []string { return []string{auto.cached(), build.cached(), download.cached(), own.cached()} }
	downloaded := stock(t, auto, manifest{ID: download.provisionedID()})
	assert.DeepEqual(t, cached(), []string{downloaded, "", downloaded, ""})
	built := stock(t, auto, manifest{ID: builtID()})
	assert.DeepEqual(t, cached(), []string{built, built, downloaded, ""})

	system := filepath.Join(t.TempDir(), "system")
	assert.NilError(t, auto.Install(t.Context(), system, func(string) {}))
	assert.Assert(t, !auto.RefreshedSince(system))
	stock(t, auto, manifest{ID: download.provisionedID(), Refreshed: time.Now()})
	assert.Assert(t, auto.RefreshedSince(system) && !build.RefreshedSince(system))
	assert.NilError(t, auto.Install(t.Context(), system, func(string) {}))
	assert.Assert(t, !auto.RefreshedSince(system) && download.FilledBy(system))
}

func TestOnlyOurOwnUnusedImagesAndDownloadsAreDropped(t *testing.T) {
	cache := t.TempDir()
	used, unused := orderOf(cache, "http://127.0.0.1/used"), orderOf(cache, "http://127.0.0.1/unused")
	kept := []string{filepath.Join(used.downloads(), downloadPrefix+used.sourceHash()), filepath.Join(used.downloads(), "cloud-films"), filepath.Join(used.images(), "holiday")}
	for _, dir := range append(kept, filepath.Join(used.downloads(), downloadPrefix+unused.sourceHash())) {
		assert.NilError(t, os.MkdirAll(dir, 0o755))
	}
	stock(t, used, manifest{ID: unused.provisionedID()})
	stock(t, used, manifest{ID: "amd64-older"})
	keptImage := stock(t, used, manifest{ID: used.provisionedID()})

	assert.NilError(t, used.keepOnly([]string{used.provisionedID(), ""}, func(string) {}))
	left, err := filepath.Glob(filepath.Join(cache, "*", "*"))
	assert.NilError(t, err)
	kept = append(kept, keptImage)
	slices.Sort(kept)
	assert.DeepEqual(t, left, kept)
}
