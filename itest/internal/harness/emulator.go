package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gotest.tools/v3/assert"
)

// maxEmulatorBugs is how many boots of a run QEMU's known bugs may end. More would suggest a regression in rd.
// The slow suites boot several times as often.
func maxEmulatorBugs() int {
	if Slow {
		return 6
	}
	return 3
}

// emulatorBugPrefix begins the name of a file in the run's folder for each such boot. .ci/test.sh counts them too.
const emulatorBugPrefix = "emulator-bug-"

// IsEmulatorBug reports whether the event is a crash by one of two races in QEMU 7.2's emulation, which now and then
// end a boot: QEMU itself dies, or it runs a breakpoint that the kernel has patched away.
func (e Event) IsEmulatorBug() bool {
	return e.Type == "crashed" && (e.Message == "QEMU exited (signal: segmentation fault)" || strings.HasSuffix(e.Message, "after Oops: int3)"))
}

// EmulatorBugs returns the events after a moment for which IsEmulatorBug holds. Each rightly costs the hostagent one more restart.
func (in *Instance) EmulatorBugs(after time.Time) []Event {
	in.T.Helper()
	return slices.DeleteFunc(in.Events(after), func(e Event) bool { return !e.IsEmulatorBug() })
}

// recordEmulatorBug counts an event once, however often it is seen, and fails the test if the run has had too many.
func (in *Instance) recordEmulatorBug(e Event) {
	in.T.Helper()
	path := inRun(emulatorBugPrefix + strconv.FormatInt(e.Time.UnixNano(), 10))
	if os.Getenv(runVariable) == "" || Exists(path) {
		return
	}
	assert.NilError(in.T, os.WriteFile(path, nil, 0o644))
	in.T.Logf("a known bug of QEMU has ended a boot: %s", e.Message)
	count, limit := countEmulatorBugs(), maxEmulatorBugs()
	assert.Check(in.T, count <= limit, "known bugs of QEMU have ended %d boots of this run; the limit is %d", count, limit)
}

func countEmulatorBugs() int {
	files, _ := filepath.Glob(inRun(emulatorBugPrefix + "*")) // the pattern is valid
	return len(files)
}
