package lima

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/config/procrecord"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/qmp"
	"example.com/rd/supervisor/process"
)

func scratch(t *testing.T) *Instance {
	t.Helper()
	dir := t.TempDir()
	return &Instance{paths: paths.Paths{Data: dir, Logs: dir, Sockets: dir, LimaHome: filepath.Join(dir, "lima"), Short: "/none"}}
}

func TestKeysAreKeptWhenWholeAndRepairedWhenNot(t *testing.T) {
	for name, tc := range map[string]struct {
		file   string
		damage func([]byte) []byte
		kept   bool
	}{
		"whole":            {"user", func(b []byte) []byte { return b }, true},
		"public half":      {"user.pub", func(b []byte) []byte { return b[:20] }, true},
		"missing":          {"user", nil, false},
		"empty":            {"guest_host_key", func([]byte) []byte { return []byte{} }, false},
		"half written":     {"user", func(b []byte) []byte { return b[:len(b)/2] }, false},
		"no last newline":  {"guest_host_key", func(b []byte) []byte { return b[:len(b)-1] }, false},
		"one changed byte": {"user", func(b []byte) []byte { b[270] = map[bool]byte{true: 'B', false: 'A'}[b[270] == 'A']; return b }, false},
	} {
		i := scratch(t)
		before, err := i.ensureKeys()
		assert.NilError(t, err)
		path := filepath.Join(i.paths.Keys(), tc.file)
		content, err := os.ReadFile(path)
		assert.NilError(t, err)
		assert.NilError(t, os.Remove(path))
		if tc.damage != nil {
			assert.NilError(t, os.WriteFile(path, tc.damage(content), 0o644))
		}

		after, err := i.ensureKeys()
		assert.NilError(t, err, name)
		assert.Equal(t, after.fingerprint() == before.fingerprint(), tc.kept, name)
		public, err := os.ReadFile(i.paths.UserKey() + ".pub")
		assert.NilError(t, err)
		assert.DeepEqual(t, public, ssh.MarshalAuthorizedKey(after.user.PublicKey()))
		info, err := os.Stat(path)
		assert.NilError(t, err)
		assert.Equal(t, info.Mode().Perm(), os.FileMode(0o600), name)
	}
}

func TestAFolderIsOursOnlyByMarkerOrIntent(t *testing.T) {
	i := scratch(t)
	assert.NilError(t, os.Mkdir(i.paths.Disks(), 0o700))
	assert.ErrorContains(t, i.Delete(t.Context()), "owner marker")

	// As if the daemon had died while it made the disks, and the user had then put others in their place.
	assert.NilError(t, os.Mkdir(i.paths.DisksStaging(), 0o700))
	assert.NilError(t, store.Write(i.paths.Intent(), []folder{transitFolder, disksFolder, "../elsewhere"}))
	assert.Assert(t, cmp.Len(i.Leftovers(), 1))
	assert.NilError(t, i.Halt(t.Context()))
	left, err := filepath.Glob(filepath.Join(i.paths.Data, "*"))
	assert.NilError(t, err)
	assert.DeepEqual(t, left, []string{i.paths.Disks()})
}

func withDisks(t *testing.T) *Instance {
	t.Helper()
	i := scratch(t)
	assert.NilError(t, i.create(transitFolder, func() error { return i.formatDataDisk(t.Context(), config.GiB) }))
	assert.NilError(t, store.Write(i.paths.DisksRecord(), true))
	return i
}

func TestDisksThatWereMovedAreNotReplacedAndALinkIsFollowed(t *testing.T) {
	i, elsewhere := withDisks(t), filepath.Join(t.TempDir(), "disks")
	assert.NilError(t, os.Rename(i.paths.Disks(), elsewhere))
	assert.ErrorContains(t, i.ensureDisks(t.Context(), Preparation{}), "never replaces it")

	assert.NilError(t, os.Symlink(elsewhere, i.paths.Disks()))
	assert.NilError(t, i.Delete(t.Context()))
	_, err := os.Stat(elsewhere)
	assert.ErrorIs(t, err, os.ErrNotExist)
	left, err := os.ReadDir(i.paths.Data)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(left, 0))
}

func TestDamageThatTheGuestNotedIsSeen(t *testing.T) {
	disk := withDisks(t).paths.DataDisk()
	assert.Assert(t, isSoundExt4(disk))
	assert.NilError(t, exec.Command("/usr/sbin/debugfs", "-w", "-R", "ssv state 2", disk).Run())
	assert.Assert(t, !isSoundExt4(disk))
}

func TestACopyOfAnInstanceLeavesTheOriginalsProcessesAlone(t *testing.T) {
	original, copied := scratch(t), scratch(t)
	p, err := process.Start(process.Command{Args: []string{"sleep", "600"}, Record: procrecord.Writer[process.Identity](original.paths.HostagentRecord())})
	assert.NilError(t, err)
	assert.NilError(t, os.CopyFS(copied.paths.Data, os.DirFS(original.paths.Data)))
	assert.NilError(t, copied.Halt(t.Context()))
	assert.Assert(t, p.Alive())
	assert.NilError(t, original.Halt(t.Context()))
	assert.Assert(t, !p.Alive())
}

func TestVersion1MarkerOpens(t *testing.T) {
	i := scratch(t)
	assert.NilError(t, os.Mkdir(i.paths.Disks(), 0o700))
	assert.NilError(t, os.WriteFile(filepath.Join(i.paths.Disks(), "rd-owner.json"), []byte(`{"version": 1, "data": {"owner": "rd"}}`), 0o600))
	assert.Assert(t, i.Created())
}

func TestACommaInAPathAddsNoQEMUOption(t *testing.T) {
	const odd = "/a,restrict=off"
	args := qemuArgs(paths.Paths{Data: odd, Logs: odd, Sockets: odd, LimaHome: odd}, plan{}, 22)
	for n, arg := range args {
		if n == 0 || args[n-1] != "-kernel" && args[n-1] != "-initrd" {
			assert.Assert(t, !strings.Contains(arg, odd), arg)
		}
	}
	assert.Assert(t, cmp.Contains(strings.Join(args, " "), ",restrict=on,"))
	open := qemuArgs(paths.Paths{}, plan{Hardware: Hardware{Outbound: true}}, 22)
	assert.Assert(t, cmp.Contains(strings.Join(open, " "), ",restrict=off,"))
}

func TestWhenAGuestIsBeyondHelp(t *testing.T) {
	for name, tc := range map[string]struct {
		reading func(minute int64) reading
		cause   string
	}{
		"idle":         {func(m int64) reading { return reading{qmp.Running, true, progress{balloonReport: m}} }, ""},
		"thrashing":    {func(m int64) reading { return reading{qmp.Running, true, progress{diskOperations: m}} }, ""},
		"slow boot":    {func(m int64) reading { return reading{qmp.Running, false, progress{diskOperations: m}} }, ""},
		"disk full":    {func(int64) reading { return reading{run: qmp.IOError, portOpen: true} }, ""},
		"stuck boot":   {func(m int64) reading { return reading{qmp.Running, false, progress{balloonReport: m}} }, "no progress for 2m"},
		"hung kernel":  {func(int64) reading { return reading{run: qmp.Running, portOpen: true} }, "no progress for 2m"},
		"panic":        {func(int64) reading { return reading{run: qmp.GuestPanicked} }, "panicked"},
		"a broken KVM": {func(int64) reading { return reading{run: qmp.InternalError} }, "accelerator failed"},
	} {
		var v vitals
		cause := ""
		for minute := int64(0); minute < 10 && cause == ""; minute++ {
			cause = v.update(tc.reading(minute), time.Minute)
		}
		assert.Check(t, strings.Contains(cause, tc.cause) && (cause == "") == (tc.cause == ""), "%s: %q", name, cause)
	}
}

func TestTheConsoleShownIsTheLastBootsWithoutTerminalCodes(t *testing.T) {
	i := scratch(t)
	log := "old boot\n" + bootMark + "now\n\x1b[!p\x1b]104\a\x1b[0;31mpanic\x1b[0m\r\n\r\nend"
	assert.NilError(t, os.WriteFile(i.paths.Log(paths.SerialLog), []byte(log), 0o600))
	assert.DeepEqual(t, i.ended("").Console, []string{"panic", "end"})
}

func TestAPanicIsNotTakenForAReboot(t *testing.T) {
	const fatal = "[ 1.38] Kernel panic - not syncing: Fatal exception in interrupt\r\n[ 3.06] Shutting down cpus with NMI\r\n"
	for console, cause := range map[string]string{
		"[ 25.7] reboot: Restarting system\r\n":      "rebooted",
		fatal + bootMark + "now\nreboot: Power down": "rebooted",
		fatal: "the guest's kernel panicked (Fatal exception in interrupt)",
		"[ 1.38] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI\r\n" + fatal: "the guest's kernel panicked (Fatal exception in interrupt, after Oops: int3)",
	} {
		i := scratch(t)
		assert.NilError(t, os.WriteFile(i.paths.Log(paths.SerialLog), []byte(console), 0o600))
		assert.Check(t, cmp.Equal(i.panicOr("rebooted"), cause))
	}
}
