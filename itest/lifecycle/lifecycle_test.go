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
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
	"example.com/rd/messages/control"
)

// fixture is the instance that the steps share, from its creation to its deletion. Each step builds on the one before.
type fixture struct {
	*harness.Instance
	t *testing.T
}

type step struct {
	name string
	run  func(fixture)
}

const volumeFile = "/var/lib/docker/volumes/kept/_data/file"

func firstSteps() []step {
	return []step{
		{"start", fixture.start}, {"the host's docker", fixture.hostDocker}, {"tools find it", fixture.toolsFindIt},
		{"shell", fixture.shell}, {"other users have no access", fixture.otherUsersHaveNoAccess},
	}
}

func lastSteps() []step {
	return []step{{"delete", fixture.delete}, {"stop during a boot", fixture.stopDuringBoot}}
}

// The slow run begins with no guest image, so that the user builds one.
func TestLifecycleOfAnOrdinaryUserWithAnOddHome(t *testing.T) {
	in := harness.WithVM(t, harness.Options{Account: harness.Unprivileged(t), Home: `it's a "home", 100% $(odd) {{.Dir}} é/` + strings.Repeat("long", 20)})
	in.Configure(harness.Settings)
	f := fixture{in, t}
	if harness.Slow {
		assert.NilError(t, os.RemoveAll(in.Path("cache")))
		f.interruptedAndConcurrentBuilds()
	}
	f.runSteps(firstSteps()...)
	if harness.Slow {
		f.runSteps(step{"stop and start, with damaged keys and a larger disk", fixture.stopAndStart}, step{"killed processes", fixture.killedProcesses})
	}
	f.runSteps(lastSteps()...)
}

func (f fixture) runSteps(steps ...step) {
	for _, step := range steps {
		if !f.t.Run(step.name, func(t *testing.T) { step.run(fixture{f.For(t), t}) }) {
			f.t.FailNow()
		}
	}
}

func (f fixture) interruptedAndConcurrentBuilds() {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		build := f.RDCommand("image", "build")
		assert.NilError(f.t, build.Start())
		f.Await("the build is under way", func() bool { return f.Count("mmdebstrap") > 0 })
		assert.NilError(f.t, build.Process.Signal(signal))
		assert.Assert(f.t, build.Wait() != nil)
		f.Await("the build has ended", func() bool { return len(f.Processes()) == 0 })
		images, err := os.ReadDir(filepath.Join(f.Path("cache"), "images"))
		assert.NilError(f.t, err)
		assert.Assert(f.t, len(images) == 1 && images[0].Name() == "CACHEDIR.TAG", "more than the tag for backup programs is left: %v", images)
	}

	f.RD("start", "--wait=false")
	f.AwaitStage("building the guest image")
	second := f.Try("image", "build")
	assert.Assert(f.t, cmp.Contains(second.Stderr, "waiting for another build"))
	assert.Assert(f.t, !strings.Contains(second.Stderr, "installing"), "it built the image again")
	_, err := os.Stat(filepath.Join(f.Must(second), "system.img"))
	assert.NilError(f.t, err)
}

func (f fixture) start() {
	t := f.t
	first := f.Try("start")
	assert.Equal(t, f.Must(first), "", "progress belongs on stderr")
	assert.Assert(t, cmp.Regexp(`(?m)^\[\w+\] booting the guest$`, first.Stderr))
	status := f.Status()
	fallbacks := f.Count("-accel tcg") * strings.Count(f.RD("get", "vm.accel"), "auto")
	assert.Equal(t, len(status.Warnings), fallbacks)
	assert.Equal(t, strings.Count(first.Stderr, "warning: using software emulation"), fallbacks)
	for _, c := range status.Conditions {
		assert.Equal(t, c.Status == control.True, c.Type != control.KubernetesReady, c.Type)
		assert.Equal(t, c.ObservedGeneration, status.Generation, c.Type)
	}
	assert.DeepEqual(t, f.Tree().Paths(), documentedActors(t))
	assert.Assert(t, cmp.Len(f.Orphans(), 0))
	assert.Equal(t, f.Count("restrict=on"), 1)

	pids := f.PIDs()
	f.RD("start")
	assert.DeepEqual(t, f.PIDs(), pids)
	outside := f.Must(harness.Run(f.Command("find", filepath.Join(f.Root, "home"), "-mindepth", "1", "-printf", `%P\n`)))
	assert.Assert(t, cmp.Regexp(`^\.docker(\n\.docker/contexts.*){4}$`, outside), "more than a context was written outside RD_HOME")
}

func (f fixture) hostDocker() {
	t := f.t
	f.ImportBusybox()
	// The container answers only after the end of its input, so this needs half-close.
	input := make([]byte, 2<<20)
	_, _ = rand.Read(input)
	run := f.Command("docker", "run", "-i", "--rm", "-v", "kept:/kept", harness.Image, "sh", "-c", "cat >/kept/file; cat /kept/file; exit 7")
	run.Stdin = bytes.NewReader(input)
	result := harness.Run(run)
	assert.Equal(t, result.Code, 7, result.Stderr)
	assert.Assert(t, result.Stdout == string(input), "got %d bytes back", len(result.Stdout))
	assert.NilError(t, os.WriteFile(filepath.Join(f.Root, "sum"), fmt.Appendf(nil, "%x", sha256.Sum256(input)), 0o600))

	f.Docker(append(words("run", "-d", "--name", "idle", harness.Image), harness.Idle...)...)
	assert.Assert(t, cmp.Regexp(`^/dev/pts/\d+$`, f.Docker("exec", "-t", "idle", "tty")))
	assert.Equal(t, f.RD("--instance", "default", "docker", "ps", "--format", "{{.Names}}"), "idle")

	loop := f.Command("sh", "-c", `printf '1\n2\n' | while read -r n; do "$0" docker inspect --format "$n" idle; done`, harness.Binary())
	assert.Equal(t, f.Must(harness.Run(loop)), "1\n2")

	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: f.Path("dockerSocket")})
	assert.NilError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
	assert.NilError(t, conn.CloseWrite())
	answer, err := io.ReadAll(conn)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Regexp(`(?s)^HTTP/1.1 200 .*OK$`, string(answer)))
}

func (f fixture) shell() {
	t := f.t
	const odd = `a b "c" 'd' $(id) ; * é` + "\n\\"
	cmd := f.RDCommand("shell", "--", "sh", "-c", `cat; printf %s "$0" >&2; exit 42`, odd)
	cmd.Stdin = strings.NewReader("in\r\n\x00")
	result := harness.Run(cmd)
	assert.DeepEqual(t, result, harness.Result{Args: result.Args, Stdout: "in\r\n\x00", Stderr: odd, Code: 42})

	login := f.RDCommand("shell")
	terminal, err := pty.StartWithSize(login, &pty.Winsize{Rows: 33, Cols: 111})
	assert.NilError(t, err)
	defer terminal.Close()
	fmt.Fprint(terminal, "stty size; exit 5\n")
	screen, _ := io.ReadAll(terminal) // a terminal ends with an error
	assert.Error(t, login.Wait(), "exit status 5")
	assert.Assert(t, cmp.Contains(string(screen), "33 111"))
}

func (f fixture) keyFiles() (user, host string) {
	keys := filepath.Join(filepath.Dir(f.Path("limaInstance")), "_config")
	return filepath.Join(keys, "user"), filepath.Join(keys, "guest_host_key")
}

func (f fixture) otherUsersHaveNoAccess() {
	other := f.For(f.t)
	other.Account = harness.OtherUser()
	other.Must(harness.Run(other.Command("test", "-x", harness.Binary())))
	userKey, hostKey := f.keyFiles()
	for _, path := range words(f.Path("controlSocket"), f.Path("dockerSocket"), userKey, hostKey, f.Path("dataDisk")) {
		info, err := os.Stat(path)
		assert.NilError(f.t, err)
		assert.Equal(f.t, info.Mode().Perm(), os.FileMode(0o600), path)
		attempt := words("head", "-c1", path)
		if info.Mode().Type() == os.ModeSocket {
			attempt = words("docker", "--host", "unix://"+path, "ps")
		}
		result := harness.Run(other.Command(attempt...))
		assert.Assert(f.t, result.Code != 0)
		assert.Assert(f.t, cmp.Regexp(`(?i)permission denied`, result.Stderr))
	}
}

func (f fixture) expectVolume() {
	f.t.Helper()
	sum, err := os.ReadFile(filepath.Join(f.Root, "sum"))
	assert.NilError(f.t, err)
	assert.Assert(f.t, cmp.Contains(f.Guest("sha256sum "+volumeFile), string(sum)))
}

func (f fixture) stopAndStart() {
	f.Configure("not valid")
	f.RD("stop")
	f.RD("stop")
	f.ExpectNoVMProcess()
	assert.Assert(f.t, cmp.Contains(harness.Run(f.Command("docker", "ps")).Stderr, "the VM is stopped; run `rd start`"))
	f.ExpectExit(1, words("shell", "true"), "rd start")

	userKey, hostKey := f.keyFiles()
	assert.NilError(f.t, os.Truncate(userKey, 100))
	assert.NilError(f.t, os.Remove(hostKey))
	f.Configure(harness.Settings + "vm.disk = '99GiB'")
	f.ExpectExit(3, words("start"), "never shrinks")
	f.Configure(harness.Settings + "vm.disk = '120GiB'")
	f.RD("start")
	f.expectVolume()
	assert.Assert(f.t, cmp.Regexp(`\b11\dG$`, f.Guest("df -BG --output=size /var/lib/docker")))
}

func (f fixture) killedProcesses() {
	for _, name := range words("hostagent", "qemu") {
		before, _ := f.Tree().Find(harness.Hostagent)
		began := time.Now()
		f.Signal(syscall.SIGKILL, name)
		f.AwaitEvent(began, harness.Hostagent, "recovered")
		assert.Equal(f.t, f.Docker("volume", "ls", "-q"), "kept")
		restarts := before.Restarts + 1 + len(f.EmulatorBugs(began))
		assert.Assert(f.t, cmp.Regexp(fmt.Sprintf(`hostagent +- +running +\w+ +%d +hostagent=\d+ qemu=\d+ +\w`, restarts), f.RD("tree")))
	}
	f.expectVolume()
}

func (f fixture) delete() {
	f.ExpectExit(2, words("delete"), "--yes")
	f.RD("delete", "--yes")
	f.ExpectNoVMProcess()
	assert.Equal(f.t, f.Status().Condition(control.Created).Status, control.False)
	assert.Equal(f.t, f.contexts(), "default")
	f.RD("daemon", "stop")
	assert.Assert(f.t, cmp.Len(f.Processes(), 0))
	assert.DeepEqual(f.t, f.Files(), words("rd.toml"))
	for _, dir := range words(f.Path("limaInstance"), f.Path("data"), filepath.Dir(f.Path("dockerSocket"))) {
		_, err := os.Stat(dir)
		assert.ErrorIs(f.t, err, os.ErrNotExist)
	}
}

func (f fixture) stopDuringBoot() {
	for _, stage := range words("booting the guest", "starting Docker") {
		began := time.Now()
		start := make(chan harness.Result)
		go func() { start <- f.Try("start") }()
		f.AwaitStage(stage)
		if stage == "booting the guest" {
			for _, c := range f.Status().Conditions {
				assert.Assert(f.t, c.LastTransitionTime.After(began), "%s is from the old VM", c.Type)
			}
		}

		asked := time.Now()
		f.RD("stop")
		f.t.Logf("a stop while %s took %v", stage, time.Since(asked).Round(time.Millisecond))
		assert.Assert(f.t, cmp.Contains((<-start).Stderr, "a later request wants the VM stopped"))
		f.ExpectNoVMProcess()
		for _, event := range f.Events(began) {
			assert.Assert(f.t, !strings.HasPrefix(event.Message, "ContainerEngineReady=True"), "the stop waited for the boot")
		}
	}
}

func (f fixture) contexts() string { return f.Docker("context", "ls", "--format", "{{.Name}}") }

func (f fixture) toolsFindIt() {
	t := f.t
	assert.Equal(t, f.contexts(), "default\nrd")
	assert.Equal(t, f.Docker("--context", "rd", "ps", "--format", "{{.Names}}"), "idle")
	assert.Assert(t, cmp.Regexp(`default +Ready `, f.RD("list")))

	run := f.RDCommand("run", "sh", "-c", `cat; docker ps --format '{{.Names}}'; echo "$0$LIMA_HOME"; exit 9`, "--instance $(id)")
	run.Env, run.Stdin = append(run.Env, "DOCKER_HOST=unix://"+f.Root+"/none", "DOCKER_CONTEXT=none", "LIMA_HOME=/mine"), strings.NewReader("in\n")
	result := harness.Run(run)
	assert.DeepEqual(t, result, harness.Result{Args: result.Args, Stdout: "in\nidle\n--instance $(id)/mine\n", Code: 9})
}

// documentedActors lists the paths in the manual's drawing of the tree, less the cluster's.
func documentedActors(t testing.TB) (actors []string) {
	manual, err := os.ReadFile("../../docs/architecture.md")
	assert.NilError(t, err)
	var parents []string
	for _, line := range regexp.MustCompile(`(?m)^([│ ]*)[├└]── (\S+)`).FindAllStringSubmatch(string(manual), -1) {
		parents = append(parents[:len([]rune(line[1]))/4], line[2])
		if !slices.Contains(parents, "kubernetes") {
			actors = append(actors, strings.Join(parents, "/"))
		}
	}
	return actors
}
