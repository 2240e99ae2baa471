package harness

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"gotest.tools/v3/assert"
)

// Slow says that the suites run their slow tests too. The build tag slow sets it.
var Slow bool

// runVariable names the folder that all suites of a run share. .ci/test.sh sets it.
const runVariable = "RD_TEST_RUN"

func inRun(name ...string) string {
	return filepath.Join(os.Getenv(runVariable), filepath.Join(name...))
}

// Main is a suite's TestMain. It builds rd, unless another suite of the run has, and runs the tests.
func Main(m *testing.M) {
	exitAfter(func() error { return runTests(m) })
}

var errTestsFailed = errors.New("the tests failed")

func runTests(m *testing.M) error {
	if m.Run() != 0 {
		return errTestsFailed
	}
	return nil
}

func exitAfter(suite func() error) {
	flag.Parse()
	if err := withRun(suite); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// withRun makes the suite a run of its own if it is not part of one, as under a plain `go test`.
func withRun(suite func() error) error {
	if os.Getenv(runVariable) == "" {
		// Other accounts must be able to reach the folder, so it is not under TMPDIR.
		dir, err := os.MkdirTemp("/tmp", "rdt-run")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := errors.Join(os.Chmod(dir, 0o755), os.Setenv(runVariable, dir)); err != nil {
			return err
		}
		defer func() { fmt.Println("boots ended by a known bug of QEMU:", countEmulatorBugs()) }()
	}
	if err := buildBinary(); err != nil {
		return err
	}
	return suite()
}

// Once returns a folder of the run that fill has filled. Of all the run's suites, only the first to ask calls fill.
func Once(name string, fill func(dir string) error) (string, error) {
	dir := inRun(name)
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if Exists(dir + ".done") {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+".done", nil, 0o644)
}

// vmLock is held until the suite exits. `go test` runs suites side by side, and their guests would starve each other.
var vmLock = sync.OnceValues(func() (*flock.Flock, error) {
	lock := flock.New(inRun("vm.lock"))
	return lock, lock.Lock()
})

// NeedVM leaves a test out under -short. Otherwise it waits until no other suite of the run boots guests.
func NeedVM(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("boots a VM, which -short leaves out")
	}
	_, err := vmLock()
	assert.NilError(t, err)
}

// WithoutVM returns an instance with an empty image cache, and makes the test parallel.
func WithoutVM(t *testing.T) *Instance {
	t.Helper()
	t.Parallel()
	return New(t, Options{})
}

// WithVM returns an instance that has a home folder, for a test that boots a guest.
// Unless the options name a cache, it has one of its own that holds the run's guest image.
func WithVM(t testing.TB, o Options) *Instance {
	t.Helper()
	NeedVM(t)
	in := New(t, o)
	in.MakeHome()
	if o.Cache == "" {
		// Hard links cost nothing, and rd never changes an image in place.
		images := filepath.Join(in.Path("cache"), "images")
		in.Must(Run(in.Command("mkdir", "-p", images)))
		assert.NilError(t, run("", "cp", "--archive", "--link", GuestImage(t), images))
	}
	return in
}

// Bootable is WithVM with the default options and some settings.
func Bootable(t testing.TB, settings string) *Instance {
	t.Helper()
	in := WithVM(t, Options{})
	in.Configure(settings)
	return in
}
