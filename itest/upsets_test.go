package itest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
	"example.com/rd/messages/control"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// killDaemonWhen asks for something and kills the daemon the moment that a step
// shows on disk. It spins, as a step lasts milliseconds.
func killDaemonWhen(in *rig.Instance, reached func() bool, request ...string) {
	in.T.Helper()
	in.RD("daemon", "start")
	daemon, began := in.PIDs()["daemon"], time.Now()
	asked := make(chan rig.Result, 1)
	go func() { asked <- in.Try(append(request, "--wait=false")...) }()
	for !reached() {
		assert.Assert(in.T, time.Since(began) < rig.Patience, "the step never came")
	}
	assert.NilError(in.T, syscall.Kill(daemon, syscall.SIGKILL))
	in.Must(<-asked)
	in.AwaitEvent(began, "root", "started")
}

func TestDaemonKilledDuringCreateAndDelete(t *testing.T) {
	in := bootable(t, rig.Emulated)
	data, lima := in.Path("data"), in.Path("limaInstance")
	disks := filepath.Dir(in.Path("dataDisk"))
	intent, state := filepath.Join(data, "intent.json"), filepath.Join(data, "state.json")
	there := func(path ...string) func() bool { return func() bool { return exists(filepath.Join(path...)) } }
	gone := func(path ...string) func() bool { return func() bool { return !exists(filepath.Join(path...)) } }
	either := func(a, b func() bool) func() bool { return func() bool { return a() || b() } }
	deleteStored := func() bool { text, _ := os.ReadFile(state); return !strings.Contains(string(text), `"deleteAt": 0`) }
	userKey := filepath.Join(filepath.Dir(lima), "_config", "user")

	steps := []struct {
		name           string
		create, delete func() bool
	}{
		{"first key; request stored", there(userKey), deleteStored},
		{"intent; QEMU ended", either(there(intent), there(disks)), gone(data, "qemu.json")},
		{"data disk unformatted; system disk going", either(there(disks+".tmp", "data.img"), there(disks)), gone(disks, "system", "manifest.json")},
		{"disks named; intent", there(disks), either(there(intent), gone(disks))},
		{"system disk half copied; disks renamed", there(disks, "system", "system.img"), gone(disks)},
		{"Lima's folder unmarked; the same", there(lima), gone(lima, "rd-owner.json")},
		{"hostagent recorded; Lima's folder gone", there(data, "hostagent.json"), gone(lima)},
		{"QEMU recorded; first key gone", there(data, "qemu.json"), gone(userKey)},
	}
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			in := in.For(t)
			killDaemonWhen(in, step.create, "start")
			in.AwaitStage("booting the guest")
			assert.Equal(t, in.Count("qemu-system"), 1)
			assert.Assert(t, cmp.Len(in.Orphans(), 0))
			in.Must(rig.Run(in.Command("/usr/sbin/e2fsck", "-n", in.Path("dataDisk"))))
			images := slices.DeleteFunc(in.Files(), func(name string) bool { return !strings.Contains(name, ".img") })
			assert.DeepEqual(t, images, words("data.img", "system.img"))

			killDaemonWhen(in, step.delete, "delete", "--yes")
			in.AwaitSettled()
			in.RD("daemon", "stop")
			assert.DeepEqual(t, in.Files(), words("rd.toml"))
			assert.Assert(t, cmp.Len(in.Processes(), 0))
		})
	}
}

func TestManyCommandsAtOnce(t *testing.T) {
	in := bootable(t, rig.Emulated)
	for _, last := range [][]string{words("start", "--wait=false"), words("stop"), words("delete", "--yes")} {
		var commands sync.WaitGroup
		for i := range 12 {
			args := [][]string{words("start"), words("stop"), words("start"), words("delete", "--yes")}[i%4]
			commands.Go(func() {
				time.Sleep(time.Duration(i/4) * time.Second) // waves, to meet the VM at several stages
				result := in.Try(append(args, "--wait=false")...)
				assert.Check(t, result.Code == 0, "%q: %s", args, result.Stderr)
				assert.Check(t, in.Count("qemu-system") <= 1)
			})
		}
		commands.Wait()
		in.RD(last...)

		wantVMs := 0
		if last[0] == "start" {
			in.AwaitStage("booting the guest")
			wantVMs = 1
		}
		assert.Equal(t, in.Count("qemu-system"), wantVMs)
		assert.Equal(t, in.Count("daemon serve"), 1)
		assert.Equal(t, in.Count("daemon run"), 1)
		assert.Equal(t, in.Status().Desired == control.DesiredRunning, wantVMs == 1)
	}
	assert.Assert(t, !exists(in.Path("dataDisk")))
}

func TestRemovingTheHomeEndsEveryProcess(t *testing.T) {
	in := bootable(t, rig.Emulated)
	in.RD("start", "--wait=false")
	in.AwaitStage("booting the guest")
	assert.NilError(t, os.Rename(in.Home, in.Home+".gone"))
	in.Await("every process has gone", func() bool { return len(in.Processes()) == 0 })
}

func TestHostDiskFull(t *testing.T) {
	// The long name moves the sockets off the tmpfs, to where the test can reach them.
	in := withVM(t, rig.Options{Cache: sharedCache, Home: strings.Repeat("long", 20)})
	in.MountTmpfs("1600M")
	// This VM also shows that its context becomes current: the client has no other way to it.
	in.HideHostEngine()
	in.Configure(rig.Emulated)
	in.RD("start")
	in.ImportBusybox()
	in.Docker(append(words("run", "-d", "--name", "writer", "-v", "kept:/kept", rig.Image), rig.Idle...)...)
	bootID, container, began := in.BootID(), in.Container("writer"), time.Now()

	ballast := filepath.Join(in.Home, "ballast")
	leaveFree := func(bytes string) {
		in.Must(rig.Run(in.Command("sh", "-c", `fallocate -l $(($(df -B1 --output=avail "${0%/*}" | tail -n 1) - $1)) "$0"`, ballast, bytes)))
	}
	leaveFree("10000000")
	written := make(chan rig.Result)
	go func() {
		written <- rig.Run(in.Command("docker", "exec", "writer", "dd", "if=/dev/zero", "of=/kept/file", "bs=1M", "count=40", "conv=fsync"))
	}()
	in.Await("the guest is paused", func() bool { return in.Peek().Condition(control.Running).Reason == "HostDiskFull" })
	assert.Equal(t, in.Status().Condition(control.ContainerEngineReady).Status, control.False)
	assert.Assert(t, cmp.Regexp(`problem +disk space +only`, in.Try("doctor").Stdout))
	// The pause outlasts the limits on SSH and Docker, which must not take it for a hang.
	in.Refused(4, words("restart", rig.Hostagent, "--timeout", "20s"), "paused until the host's disk has room")

	in.Must(rig.Run(in.Command("rm", ballast)))
	in.Must(<-written)
	in.AwaitSettled()
	assert.Equal(t, in.Guest("wc -c <"+keptFile), "41943040")
	assert.Equal(t, in.BootID(), bootID)
	assert.Equal(t, in.Container("writer"), container)
	assert.Assert(t, cmp.Len(in.Orphans(), 0))
	for _, event := range in.Events(began) {
		assert.Assert(t, event.Type != "crashed", "%v", event)
	}

	// There is room for a save to begin, but not to end.
	leaveFree("330000000")
	in.Docker("stop", "writer")
	in.RD("set", "vm.sleepAfter=5s")
	in.Await("it has tried to sleep", func() bool {
		return strings.Contains(strings.Join(in.Peek().Warnings, ""), "cannot sleep: saving would leave")
	})
	in.RD("set", "vm.sleepAfter=never")
	assert.Equal(t, in.BootID(), bootID)

	assert.Equal(t, in.Docker("context", "show"), "rd")
	stop := in.Try("stop")
	in.Must(stop)
	assert.Assert(t, cmp.Contains(stop.Stderr, "powered off and not saved"))
	assert.Assert(t, cmp.Contains(in.RD("logs", "serial"), "Power down"))
	in.Must(rig.Run(in.Command("test", "!", "-e", in.Path("savedState"))))
	assert.Assert(t, cmp.Contains(in.Must(rig.Run(in.Command("/usr/sbin/debugfs", "-R", "stat docker/volumes/kept/_data/file", in.Path("dataDisk")))), "Size: 41943040"))
	assert.Equal(t, in.Docker("context", "show"), "default")

	in.Must(rig.Run(in.Command("mv", in.Path("data"), in.Path("data")+".gone")))
	in.Await("the context has gone with the folder", func() bool { return life{in, t}.contexts() == "default" })
}
