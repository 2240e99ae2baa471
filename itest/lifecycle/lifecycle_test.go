package lifecycle

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
	"example.com/rd/messages/control"
)

// life takes one instance from nothing to nothing. Each step builds on the one before.
type life struct {
	*rig.Instance
	t *testing.T
}

type step struct {
	name string
	run  func(life)
}

const keptFile = "/var/lib/docker/volumes/kept/_data/file"

func beginning() []step {
	return []step{
		{"start", life.start}, {"the host's docker", life.hostDocker}, {"tools find it", life.toolsFindIt},
		{"shell", life.shell}, {"others are kept out", life.othersAreKeptOut},
	}
}

func ending() []step {
	return []step{{"delete", life.delete}, {"stop during a boot", life.stopDuringBoot}}
}

// The slow run begins with no guest image, so that the user builds one.
func TestLifecycleOfAnOrdinaryUserWithAnOddHome(t *testing.T) {
	in := rig.WithVM(t, rig.Options{Account: rig.Ordinary(t), Home: `it's a "home", 100% $(odd) {{.Dir}} é/` + strings.Repeat("long", 20)})
	in.Configure(rig.Settings)
	l := life{in, t}
	if rig.Slow {
		assert.NilError(t, os.RemoveAll(in.Path("cache")))
		l.interruptedAndConcurrentBuilds()
	}
	l.take(beginning()...)
	if rig.Slow {
		l.take(step{"stop and start, with damaged keys and a larger disk", life.stopAndStart}, step{"killed processes", life.killedProcesses})
	}
	l.take(ending()...)
}

func (l life) take(steps ...step) {
	for _, step := range steps {
		if !l.t.Run(step.name, func(t *testing.T) { step.run(life{l.For(t), t}) }) {
			l.t.FailNow()
		}
	}
}

func (l life) interruptedAndConcurrentBuilds() {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		build := l.RDCommand("image", "build")
		assert.NilError(l.t, build.Start())
		l.Await("the build is under way", func() bool { return l.Count("mmdebstrap") > 0 })
		assert.NilError(l.t, build.Process.Signal(signal))
		assert.Assert(l.t, build.Wait() != nil)
		l.Await("the build has ended", func() bool { return len(l.Processes()) == 0 })
		images, err := os.ReadDir(filepath.Join(l.Path("cache"), "images"))
		assert.NilError(l.t, err)
		assert.Assert(l.t, cmp.Len(images, 0))
	}

	l.RD("start", "--wait=false")
	l.AwaitStage("building the guest image")
	second := l.Try("image", "build")
	assert.Assert(l.t, cmp.Contains(second.Stderr, "waiting for another build"))
	assert.Assert(l.t, !strings.Contains(second.Stderr, "installing"), "it built the image again")
	_, err := os.Stat(filepath.Join(l.Must(second), "system.img"))
	assert.NilError(l.t, err)
}

func (l life) start() {
	t := l.t
	first := l.Try("start")
	assert.Equal(t, l.Must(first), "", "progress belongs on stderr")
	assert.Assert(t, cmp.Regexp(`(?m)^\[\w+\] booting the guest$`, first.Stderr))
	status := l.Status()
	fallbacks := l.Count("-accel tcg") * strings.Count(l.RD("get", "vm.accel"), "auto")
	assert.Equal(t, len(status.Warnings), fallbacks)
	assert.Equal(t, strings.Count(first.Stderr, "warning: using software emulation"), fallbacks)
	for _, c := range status.Conditions {
		assert.Equal(t, c.Status == control.True, c.Type != control.KubernetesReady, c.Type)
		assert.Equal(t, c.ObservedGeneration, status.Generation, c.Type)
	}
	// A new actor may come anywhere between these.
	known := words("control", rig.RootRotator, rig.Watcher, "app", rig.Proxy, "app/vm", rig.Rotator, rig.Hostagent, rig.Forwarder, rig.Engine,
		rig.Ports, rig.FileEvents, rig.Upkeep, rig.Clock, rig.DiskSpace, rig.Processes)
	assert.DeepEqual(t, slices.DeleteFunc(l.Tree().Paths(), func(actor string) bool { return !slices.Contains(known, actor) }), known)
	assert.Assert(t, cmp.Len(l.Orphans(), 0))
	assert.Equal(t, l.Count("restrict=on"), 1)

	pids := l.PIDs()
	l.RD("start")
	assert.DeepEqual(t, l.PIDs(), pids)
	outside := l.Must(rig.Run(l.Command("find", filepath.Join(l.Root, "home"), "-mindepth", "1", "-printf", `%P\n`)))
	assert.Assert(t, cmp.Regexp(`^\.docker(\n\.docker/contexts.*){4}$`, outside), "more than a context was written outside RD_HOME")
}

func (l life) hostDocker() {
	t := l.t
	l.ImportBusybox()
	// The container answers only after the end of its input, so this needs half-close.
	input := make([]byte, 2<<20)
	_, _ = rand.Read(input)
	run := l.Command("docker", "run", "-i", "--rm", "-v", "kept:/kept", rig.Image, "sh", "-c", "cat >/kept/file; cat /kept/file; exit 7")
	run.Stdin = bytes.NewReader(input)
	result := rig.Run(run)
	assert.Equal(t, result.Code, 7, result.Stderr)
	assert.Assert(t, result.Stdout == string(input), "got %d bytes back", len(result.Stdout))
	assert.NilError(t, os.WriteFile(filepath.Join(l.Root, "sum"), fmt.Appendf(nil, "%x", sha256.Sum256(input)), 0o600))

	l.Docker(append(words("run", "-d", "--name", "idle", rig.Image), rig.Idle...)...)
	assert.Assert(t, cmp.Regexp(`^/dev/pts/\d+$`, l.Docker("exec", "-t", "idle", "tty")))
	assert.Equal(t, l.RD("--instance", "default", "docker", "ps", "--format", "{{.Names}}"), "idle")

	loop := l.Command("sh", "-c", `printf '1\n2\n' | while read -r n; do "$0" docker inspect --format "$n" idle; done`, rig.Binary())
	assert.Equal(t, l.Must(rig.Run(loop)), "1\n2")

	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: l.Path("dockerSocket")})
	assert.NilError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
	assert.NilError(t, conn.CloseWrite())
	answer, err := io.ReadAll(conn)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Regexp(`(?s)^HTTP/1.1 200 .*OK$`, string(answer)))
}

func (l life) shell() {
	t := l.t
	const odd = `a b "c" 'd' $(id) ; * é` + "\n\\"
	cmd := l.RDCommand("shell", "--", "sh", "-c", `cat; printf %s "$0" >&2; exit 42`, odd)
	cmd.Stdin = strings.NewReader("in\r\n\x00")
	result := rig.Run(cmd)
	assert.DeepEqual(t, result, rig.Result{Args: result.Args, Stdout: "in\r\n\x00", Stderr: odd, Code: 42})

	login := l.RDCommand("shell")
	terminal, err := pty.StartWithSize(login, &pty.Winsize{Rows: 33, Cols: 111})
	assert.NilError(t, err)
	defer terminal.Close()
	fmt.Fprint(terminal, "stty size; exit 5\n")
	screen, _ := io.ReadAll(terminal) // a terminal ends with an error
	assert.Error(t, login.Wait(), "exit status 5")
	assert.Assert(t, cmp.Contains(string(screen), "33 111"))
}

func (l life) keyFiles() (user, host string) {
	keys := filepath.Join(filepath.Dir(l.Path("limaInstance")), "_config")
	return filepath.Join(keys, "user"), filepath.Join(keys, "guest_host_key")
}

func (l life) othersAreKeptOut() {
	stranger := l.For(l.t)
	stranger.Account = rig.Stranger()
	stranger.Must(rig.Run(stranger.Command("test", "-x", rig.Binary())))
	userKey, hostKey := l.keyFiles()
	for _, path := range words(l.Path("controlSocket"), l.Path("dockerSocket"), userKey, hostKey, l.Path("dataDisk")) {
		info, err := os.Stat(path)
		assert.NilError(l.t, err)
		assert.Equal(l.t, info.Mode().Perm(), os.FileMode(0o600), path)
		attempt := words("head", "-c1", path)
		if info.Mode().Type() == os.ModeSocket {
			attempt = words("docker", "--host", "unix://"+path, "ps")
		}
		result := rig.Run(stranger.Command(attempt...))
		assert.Assert(l.t, result.Code != 0)
		assert.Assert(l.t, cmp.Regexp(`(?i)permission denied`, result.Stderr))
	}
}

func (l life) expectVolume() {
	l.t.Helper()
	sum, err := os.ReadFile(filepath.Join(l.Root, "sum"))
	assert.NilError(l.t, err)
	assert.Assert(l.t, cmp.Contains(l.Guest("sha256sum "+keptFile), string(sum)))
}

func (l life) stopAndStart() {
	l.Configure("not valid")
	l.RD("stop")
	l.RD("stop")
	l.ExpectNoVMProcess()
	assert.Assert(l.t, cmp.Contains(rig.Run(l.Command("docker", "ps")).Stderr, "the VM is stopped; run `rd start`"))
	l.Refused(1, words("shell", "true"), "rd start")

	userKey, hostKey := l.keyFiles()
	assert.NilError(l.t, os.Truncate(userKey, 100))
	assert.NilError(l.t, os.Remove(hostKey))
	l.Configure(rig.Settings + "vm.disk = '99GiB'")
	l.Refused(3, words("start"), "never shrinks")
	l.Configure(rig.Settings + "vm.disk = '120GiB'")
	l.RD("start")
	l.expectVolume()
	assert.Assert(l.t, cmp.Regexp(`\b11\dG$`, l.Guest("df -BG --output=size /var/lib/docker")))
}

func (l life) killedProcesses() {
	for _, name := range words("hostagent", "qemu") {
		before, _ := l.Tree().Find(rig.Hostagent)
		began := time.Now()
		l.Signal(syscall.SIGKILL, name)
		l.AwaitEvent(began, rig.Hostagent, "recovered")
		assert.Equal(l.t, l.Docker("volume", "ls", "-q"), "kept")
		restarts := before.Restarts + 1 + len(l.EmulatorBugs(began))
		assert.Assert(l.t, cmp.Regexp(fmt.Sprintf(`hostagent +- +running +\w+ +%d +hostagent=\d+ qemu=\d+ +\w`, restarts), l.RD("tree")))
	}
	l.expectVolume()
}

func (l life) delete() {
	l.Refused(2, words("delete"), "--yes")
	l.RD("delete", "--yes")
	l.ExpectNoVMProcess()
	assert.Equal(l.t, l.Status().Condition(control.Created).Status, control.False)
	assert.Equal(l.t, l.contexts(), "default")
	l.RD("daemon", "stop")
	assert.Assert(l.t, cmp.Len(l.Processes(), 0))
	assert.DeepEqual(l.t, l.Files(), words("rd.toml"))
	for _, dir := range words(l.Path("limaInstance"), l.Path("data"), filepath.Dir(l.Path("dockerSocket"))) {
		_, err := os.Stat(dir)
		assert.ErrorIs(l.t, err, os.ErrNotExist)
	}
}

func (l life) stopDuringBoot() {
	for _, stage := range words("booting the guest", "starting Docker") {
		began := time.Now()
		start := make(chan rig.Result)
		go func() { start <- l.Try("start") }()
		l.AwaitStage(stage)
		if stage == "booting the guest" {
			for _, c := range l.Status().Conditions {
				assert.Assert(l.t, c.LastTransitionTime.After(began), "%s is from the old VM", c.Type)
			}
		}

		asked := time.Now()
		l.RD("stop")
		l.t.Logf("a stop while %s took %v", stage, time.Since(asked).Round(time.Millisecond))
		assert.Assert(l.t, cmp.Contains((<-start).Stderr, "a later request wants the VM stopped"))
		l.ExpectNoVMProcess()
		for _, event := range l.Events(began) {
			assert.Assert(l.t, !strings.HasPrefix(event.Message, "ContainerEngineReady=True"), "the stop waited for the boot")
		}
	}
}

func (l life) contexts() string { return l.Docker("context", "ls", "--format", "{{.Name}}") }

func (l life) toolsFindIt() {
	t := l.t
	assert.Equal(t, l.contexts(), "default\nrd")
	assert.Equal(t, l.Docker("--context", "rd", "ps", "--format", "{{.Names}}"), "idle")
	assert.Assert(t, cmp.Regexp(`default +Ready `, l.RD("list")))

	run := l.RDCommand("run", "sh", "-c", `cat; docker ps --format '{{.Names}}'; echo "$0$LIMA_HOME"; exit 9`, "--instance $(id)")
	run.Env, run.Stdin = append(run.Env, "DOCKER_HOST=unix://"+l.Root+"/none", "DOCKER_CONTEXT=none", "LIMA_HOME=/mine"), strings.NewReader("in\n")
	result := rig.Run(run)
	assert.DeepEqual(t, result, rig.Result{Args: result.Args, Stdout: "in\nidle\n--instance $(id)/mine\n", Code: 9})
}
