package workday

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

// oddFolder is shared read-only, beside the home.
const oddFolder = `it's a "share", 100% $(odd) é`

// day is one user's instance. The steps share its VM, and any can run alone.
type day struct {
	*rig.Instance
	t *testing.T
}

func words(args ...string) []string { return args }

func TestADaysWork(t *testing.T) {
	d := day{rig.NewOffline(t), t}
	d.Env = append(d.Env, "SSH_AUTH_SOCK="+d.serveAgent(), "PATH="+d.home("bin")+":"+os.Getenv("PATH"))
	d.write(filepath.Join(d.Root, oddFolder, "file"), "odd")
	d.Configure(fmt.Sprintf(`vm = {memory = '1536MiB', disk = '1GiB', accel = 'software'}
[[mounts]]
path = "~"
[[mounts]]
path = %q
writable = false
[[mounts]]
path = %q
`, filepath.Join(d.Root, oddFolder), d.Root+"/unplugged"))
	if rig.Slow {
		d.RD("set", "containerEngine.nerdctl="+rig.Built("nerdctl"))
	}
	began := time.Now()
	d.RD("start")
	d.ImportBusybox(rig.Built("probe"))
	// This host's client may have no plug-ins, and the guest's are the same programs.
	d.RD("shell", "--", "sh", "-c", `mkdir -p "$0" && cp -r /usr/libexec/docker/cli-plugins "$0"`, d.home(".docker"))
	bootID := d.BootID()

	quick := func(name string, step func(day)) {
		t.Run(name, func(t *testing.T) { step(day{d.For(t), t}) })
	}
	slow := func(name string, step func(day)) {
		if rig.Slow {
			quick(name, step)
		}
	}
	quick("published ports", day.publishedPorts)
	slow("refused ports", day.refusedPorts)
	slow("many at once", day.manyAtOnce)
	slow("the host's network", day.hostsNetwork)
	quick("names", day.names)
	slow("the SSH agent", day.sshAgent)
	quick("shares", day.shares)
	slow("refused binds", day.refusedBinds)
	quick("hot reload", day.hotReload)
	quick("compose", day.compose)
	slow("the other architecture", day.otherArchitecture)
	slow("testcontainers", day.testcontainers)
	slow("a company's network", day.companyNetwork)
	slow("refused engine settings", day.refusedSettings)
	slow("containerd", day.containerd)
	quick("the clock", day.clock)
	quick("a full disk", day.fullDisk)

	assert.Equal(t, d.BootID(), bootID, "something needed a reboot")
	for _, event := range d.Events(began) {
		assert.Check(t, event.Type != "crashed" || event.IsEmulatorBug(), "%v", event)
	}
	slow("two instances", day.twoInstances)
}

func (d day) home(name string) string { return filepath.Join(d.Root, "home", name) }

// write makes a file as the user would.
func (d day) write(path, text string) {
	d.t.Helper()
	cmd := d.Command("sh", "-c", `mkdir -p "${0%/*}" && cat >"$0"`, path)
	cmd.Stdin = strings.NewReader(text)
	d.Must(rig.Run(cmd))
}

// in runs a host command in a folder.
func (d day) in(folder string, args ...string) rig.Result {
	cmd := d.Command(args...)
	cmd.Dir = folder
	return rig.Run(cmd)
}

// run starts a container that is removed when the step ends.
func (d day) run(name string, args ...string) {
	d.t.Helper()
	d.t.Cleanup(func() { d.in("/", "docker", "rm", "--force", name) })
	d.Docker(append(words("run", "-di", "--name", name), args...)...)
}

// obedient is run for a container that takes rig's Tell.
func (d day) obedient(name string, options ...string) {
	d.t.Helper()
	d.run(name, slices.Concat(options, words(rig.Image), rig.Obedient)...)
}

func (d day) fails(result rig.Result, says string) {
	d.t.Helper()
	assert.Assert(d.t, result.Code != 0, "%q succeeded", result.Args)
	assert.Assert(d.t, cmp.Contains(result.Stderr, says))
}

func (d day) warns(text string) bool {
	return slices.ContainsFunc(d.Peek().Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}

func (d day) otherArchitecture() { d.RunsBothArchitectures(rig.Built("")) }

func (d day) clock() {
	for _, wrong := range words("-3 hours", "+3 hours") {
		d.Guest(fmt.Sprintf("date --set '%s'", wrong))
		d.Await("the clock is right", func() bool {
			seconds, err := strconv.ParseInt(d.RD("shell", "date", "+%s"), 10, 64)
			return err == nil && time.Since(time.Unix(seconds, 0)).Abs() < time.Minute
		})
	}
}

func (d day) allocatedMiB() int {
	size, _, _ := strings.Cut(d.Must(d.in("/", "du", "-m", d.Path("dataDisk"))), "\t")
	mib, err := strconv.Atoi(size)
	assert.NilError(d.t, err)
	return mib
}

func (d day) fullDisk() {
	before := d.allocatedMiB()
	d.fails(d.in("/", "docker", "run", "--name", "hog", rig.Image, "dd", "if=/dev/zero", "of=/all", "bs=4M"), "No space left")
	// As the engine's own writes would, this takes the blocks that containers cannot.
	d.Guest("dd if=/dev/zero of=$(docker inspect --format '{{.GraphDriver.Data.UpperDir}}' hog)/rest bs=1M 2>/dev/null; sync")
	assert.Assert(d.t, d.allocatedMiB() > before+300)
	d.Await("it warns", func() bool { return d.warns("nearly full") })
	assert.Assert(d.t, cmp.Regexp(`data disk: .* used \((9\d|100)%\)`, d.RD("status")))

	d.RD("set", `containerEngine.daemonJSON={"labels": ["full=true"]}`)
	d.Docker("system", "prune", "--force")
	d.Await("the warning has gone", func() bool { return !d.warns("nearly full") })
	d.Await("the host has its room back", func() bool { return d.allocatedMiB() < before+100 })
}

func (d day) twoInstances() {
	d.run("first", "-p", "7101:7", rig.Image, "probe", "echo", "7")
	container := d.Container("first")

	other := day{d.Sibling("other"), d.t}
	other.Configure(rig.Emulated + "mounts = []\ncontainerEngine.name = 'moby'\n")
	other.RD("set", "containerEngine.name=containerd", "running=true")
	other.fails(other.in("/", "docker", "ps"), "the engine is containerd")
	other.RD("set", "containerEngine.name=")
	assert.Equal(d.t, d.Docker("context", "ls", "--format", "{{.Name}}"), "default\nrd\nrd-other")
	assert.Equal(d.t, other.Docker("images", "-q"), "")
	other.ImportBusybox(rig.Built("probe"))
	other.fails(other.in("/", "docker", "create", "-v", d.home("")+":/home", rig.Image, "sh"), "is not shared")
	other.fails(other.in("/", "docker", "run", "--rm", "-p", "7101:7", rig.Image, "sh"), "7101/tcp is taken")
	other.Docker("run", "-d", "-p", "7102:7", rig.Image, "probe", "echo", "7")
	d.echoes("tcp", "127.0.0.1:7102")

	other.RD("delete", "--yes")
	d.isClosed("127.0.0.1:7102")
	d.echoes("tcp", "127.0.0.1:7101")
	assert.Equal(d.t, d.Container("first"), container)
	assert.Equal(d.t, d.Docker("context", "ls", "--format", "{{.Name}}"), "default\nrd")
}
