package bootlog

import (
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config/paths"
)

func TestTheConsoleShownIsTheLastBootsWithoutTerminalCodes(t *testing.T) {
	dirs := paths.Paths{Logs: t.TempDir()}
	log := "old boot\n" + bootMark + "now\n\x1b[!p\x1b]104\a\x1b[0;31mpanic\x1b[0m\r\n\r\nend"
	assert.NilError(t, os.WriteFile(dirs.Log(paths.SerialLog), []byte(log), 0o600))
	assert.DeepEqual(t, Ended(dirs, "").Console, []string{"panic", "end"})
}

func TestAPanicIsNotTakenForAReboot(t *testing.T) {
	const fatal = "[ 1.38] Kernel panic - not syncing: Fatal exception in interrupt\r\n[ 3.06] Shutting down cpus with NMI\r\n"
	for console, cause := range map[string]string{
		"[ 25.7] reboot: Restarting system\r\n":      "rebooted",
		fatal + bootMark + "now\nreboot: Power down": "rebooted",
		fatal: "the guest's kernel panicked (Fatal exception in interrupt)",
		"[ 1.38] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI\r\n" + fatal: "the guest's kernel panicked (Fatal exception in interrupt, after Oops: int3)",
	} {
		dirs := paths.Paths{Logs: t.TempDir()}
		assert.NilError(t, os.WriteFile(dirs.Log(paths.SerialLog), []byte(console), 0o600))
		assert.Check(t, cmp.Equal(PanicOr(dirs, "rebooted"), cause))
	}
}

func TestAPanicsReportIsKeptFromItsFirstLine(t *testing.T) {
	dirs := paths.Paths{Logs: t.TempDir()}
	report := []string{"BUG: kernel NULL pointer dereference", "Oops: 0002", "Call Trace:", "Kernel panic - not syncing: Fatal exception"}
	for lines, want := range map[int][]string{3: nil, 4: report} {
		assert.NilError(t, os.WriteFile(dirs.Log(paths.SerialLog), []byte("earlier\r\n"+strings.Join(report[:lines], "\r\n")), 0o600))
		assert.DeepEqual(t, Ended(dirs, "").Panic, want)
	}
}
