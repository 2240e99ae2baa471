// Package itest drives the built rd as a user would. With -short it boots no VM.
package itest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/rd/itest/internal/rig"
)

var (
	binary string
	// sharedCache spares each test a build of the guest image. RD_TEST_CACHE keeps it between runs.
	sharedCache string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("/tmp", "rdt-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = rig.Install(dir)
	}
	if err != nil {
		panic(fmt.Errorf("building rd: %w", err))
	}
	sharedCache = cmp.Or(os.Getenv("RD_TEST_CACHE"), filepath.Join(dir, "cache"))
	m.Run()
}

// bare is an instance with an empty cache, for tests that boot nothing. They run
// beside the fault matrix, which spends much of its time waiting.
func bare(t *testing.T) *rig.Instance {
	t.Helper()
	t.Parallel()
	return rig.New(t, rig.Options{Binary: binary})
}

// withVM is an instance for a test that boots a guest.
func withVM(t *testing.T, options rig.Options) *rig.Instance {
	t.Helper()
	if testing.Short() {
		t.Skip("boots a VM, which -short leaves out")
	}
	options.Binary = binary
	in := rig.New(t, options)
	in.MakeHome()
	return in
}

// bootable is withVM with the image built and the settings written.
func bootable(t *testing.T, settings string) *rig.Instance {
	t.Helper()
	in := withVM(t, rig.Options{Cache: sharedCache})
	in.Configure(settings)
	in.RD("image", "build")
	return in
}

func words(args ...string) []string { return args }
