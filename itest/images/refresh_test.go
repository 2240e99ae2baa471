//go:build slow

package images

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

func TestARefreshedImageIsTakenAtTheNextStart(t *testing.T) {
	in := harness.WithVM(t, harness.Options{})
	in.Configure(harness.Emulated)
	in.RD("start")
	in.ImportBusybox()
	in.Guest("touch /marked")
	bootID, image := in.BootID(), in.RD("image", "build")
	older := filepath.Join(filepath.Dir(image), "older")
	in.Must(harness.Run(in.Command("sh", "-ec", `cp -rl "$0" "$1"; sed -i "s/${0##*/}/older/" "$1/manifest.json"`, image, older)))

	assert.Equal(t, in.RD("image", "build", "--refresh"), image)
	_, err := os.Stat(older)
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.Equal(t, in.BootID(), bootID)

	in.RD("stop")
	assert.Assert(t, cmp.Contains(in.Try("start").Stderr, "booting the guest"))
	in.Guest("test ! -e /marked")
	assert.Equal(t, in.Docker("run", "--rm", harness.Image, "echo", "kept"), "kept")
	bootID = in.BootID()
	in.RD("stop")
	in.RD("start")
	assert.Equal(t, in.BootID(), bootID, "the image was taken again")

	in.Guest("touch /marked")
	in.RD("image", "build", "--refresh")
	sleep := func() {
		in.RD("set", "vm.sleepAfter=5s")
		in.Await("the VM is asleep", func() bool { return in.TryStatus().Sleeping() && len(in.Processes()) == 2 })
	}
	sleep()
	in.Guest("test -e /marked")
	sleep()
	in.RD("restart")
	in.Guest("test ! -e /marked")
}
