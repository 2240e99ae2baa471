//go:build slow

package lifecycle

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
	"example.com/rd/messages/control"
)

func TestLifecycleOfThePlainBinaryAsTheCaller(t *testing.T) {
	in := harness.WithVM(t, harness.Options{Binary: harness.PlainBinary(t)})
	in.Configure(harness.Emulated)
	fixture{in, t}.runSteps(slices.Concat(firstSteps(), lastSteps())...)
}

func TestHostDiskFull(t *testing.T) {
	// The long name moves the sockets off the tmpfs, to where the test can reach them.
	in := harness.WithVM(t, harness.Options{Home: strings.Repeat("long", 20)})
	in.MountTmpfs("1600M")
	// This VM also shows that its context becomes current: the client has no other way to it.
	in.HideHostEngine()
	in.Configure(harness.Emulated)
	in.RD("start")
	in.ImportBusybox()
	in.Docker(append(words("run", "-d", "--name", "writer", "-v", "kept:/kept", harness.Image), harness.Idle...)...)
	bootID, container, began := in.BootID(), in.Container("writer"), time.Now()

	filler := filepath.Join(in.Home, "filler")
	leaveFree := func(bytes string) {
		in.Must(harness.Run(in.Command("sh", "-c", `fallocate -l $(($(df -B1 --output=avail "${0%/*}" | tail -n 1) - $1)) "$0"`, filler, bytes)))
	}
	leaveFree("10000000")
	written := make(chan harness.Result)
	go func() {
		written <- harness.Run(in.Command("docker", "exec", "writer", "dd", "if=/dev/zero", "of=/kept/file", "bs=1M", "count=40", "conv=fsync"))
	}()
	in.Await("the guest is paused", func() bool { return in.TryStatus().Condition(control.Running).Reason == "HostDiskFull" })
	assert.Equal(t, in.Status().Condition(control.ContainerEngineReady).Status, control.False)
	assert.Assert(t, cmp.Regexp(`problem +disk space +only`, in.Try("doctor").Stdout))
	// The pause outlasts the limits on SSH and Docker, which must not take it for a hang.
	in.ExpectExit(4, words("restart", harness.Hostagent, "--timeout", "20s"), "paused until the host's disk has room")

	in.Must(harness.Run(in.Command("rm", filler)))
	in.Must(<-written)
	in.AwaitSettled()
	assert.Equal(t, in.Guest("wc -c <"+volumeFile), "41943040")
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
		return strings.Contains(strings.Join(in.TryStatus().Warnings, ""), "cannot sleep: saving would leave")
	})
	in.RD("set", "vm.sleepAfter=never")
	assert.Equal(t, in.BootID(), bootID)

	assert.Equal(t, in.Docker("context", "show"), "rd")
	stop := in.Try("stop")
	in.Must(stop)
	assert.Assert(t, cmp.Contains(stop.Stderr, "powered off and not saved"))
	assert.Assert(t, cmp.Contains(in.RD("logs", "serial"), "Power down"))
	in.Must(harness.Run(in.Command("test", "!", "-e", in.Path("savedState"))))
	assert.Assert(t, cmp.Contains(in.Must(harness.Run(in.Command("/usr/sbin/debugfs", "-R", "stat docker/volumes/kept/_data/file", in.Path("dataDisk")))), "Size: 41943040"))
	assert.Equal(t, in.Docker("context", "show"), "default")

	in.Must(harness.Run(in.Command("mv", in.Path("data"), in.Path("data")+".gone")))
	in.Await("the context has gone with the folder", func() bool { return fixture{in, t}.contexts() == "default" })
}
