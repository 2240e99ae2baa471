package heart

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/actors/logfile"
	"example.com/rd/config/paths"
	"example.com/rd/supervisor/process"
)

// The heart starts its own program again, so the test binary plays `rd daemon run` and `rd daemon serve`.
func TestMain(m *testing.M) {
	if len(os.Args) < 5 || os.Args[1] != "daemon" {
		os.Exit(m.Run())
	}
	if limit, err := strconv.Atoi(os.Getenv("MAX_MISSED_BEATS")); err == nil {
		maxMissedBeats = limit
	}
	dirs, err := paths.Locate(os.Args[4], os.Getenv)
	if err == nil {
		err = map[string]func(paths.Paths) error{"run": playHeart, "serve": playDaemon}[os.Args[2]](dirs)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// The logs in which the two processes say what they did.
const (
	reportsLog paths.LogName = "reports"
	cleanUpLog paths.LogName = "clean-up"
)

func playHeart(dirs paths.Paths) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return Run(ctx, dirs, func(ctx context.Context) error {
		_, err := fmt.Fprintln(logfile.NewWriter(dirs.Log(cleanUpLog)), "locked:", Held(dirs), "cancelled:", ctx.Err() != nil)
		return err
	})
}

// report is what a daemon writes at each beat.
type report struct {
	Daemon, Heart, Child process.Identity
	Respawns             int
	LastDeath            string
	Uptime               time.Duration
}

// playDaemon restarts at SIGUSR1, fails at SIGUSR2, and starts a child that outlives it at SIGHUP.
func playDaemon(dirs paths.Paths) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP)
	link, err := Attach(dirs)
	if err != nil {
		return err
	}
	r := report{Respawns: link.Respawns, LastDeath: link.LastDeath}
	r.Daemon, _ = process.Identify(os.Getpid())
	r.Heart, _ = process.Identify(os.Getppid())
	for started := time.Now(); ; r.Uptime = time.Since(started) {
		link.Beat()
		_ = json.NewEncoder(logfile.NewWriter(dirs.Log(reportsLog))).Encode(r)
		select {
		case <-time.After(50 * time.Millisecond):
		case <-link.Orphaned():
			return link.BecomeHeart()
		case <-link.FolderRemoved():
			return nil
		case received := <-signals:
			switch received {
			case syscall.SIGTERM:
				return nil
			case syscall.SIGUSR1:
				os.Exit(RestartExitCode)
			case syscall.SIGUSR2:
				return io.ErrNoProgress
			}
			child, err := process.Start(process.Command{Args: []string{"sleep", "600"}})
			if err != nil {
				return err
			}
			r.Child = child.Identity
		}
	}
}

type instance struct {
	*testing.T
	dirs paths.Paths
	// last is the report that await returned last.
	last report
}

func start(t *testing.T) *instance {
	// The processes start in /, so a relative home shows that it is handed over as an absolute one.
	t.Chdir(t.TempDir())
	t.Setenv("RD_HOME", "home")
	t.Setenv("RD_CACHE", "cache")
	dirs, err := paths.Locate("test", os.Getenv)
	assert.NilError(t, err)
	lock, err := TryLock(dirs)
	assert.NilError(t, err)
	assert.NilError(t, Spawn(dirs, lock))
	in := &instance{T: t, dirs: dirs}
	t.Cleanup(func() {
		// A daemon that ends cleanly ends its heart.
		in.until("the heart has stopped", func() bool {
			if daemon := in.latest().Daemon; daemon.Alive() {
				_ = daemon.Signal(syscall.SIGTERM)
			}
			return !Held(dirs)
		})
	})
	in.await("a daemon runs", func(r report) bool { return r.Daemon.PID != 0 })
	return in
}

func (in *instance) log(name paths.LogName) string {
	text, _ := os.ReadFile(in.dirs.Log(name))
	return string(text)
}

func (in *instance) latest() (r report) {
	for line := range strings.Lines(in.log(reportsLog)) {
		_ = json.Unmarshal([]byte(line), &r) // half a line changes nothing
	}
	return r
}

func (in *instance) until(what string, holds func() bool) {
	in.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		assert.Assert(in, time.Now().Before(deadline), "waiting until %s; the log has:\n%s", what, in.log(paths.DaemonLog))
	}
}

func (in *instance) await(what string, holds func(report) bool) {
	in.Helper()
	in.until(what, func() bool {
		in.last = in.latest()
		return holds(in.last)
	})
}

// replace signals a process, waits for the next daemon, and returns the report of the one before.
func (in *instance) replace(target process.Identity, signal syscall.Signal) report {
	in.Helper()
	before := in.last
	assert.NilError(in, target.Signal(signal))
	in.await("there is a new daemon", func(r report) bool { return r.Daemon != before.Daemon })
	assert.Assert(in, Held(in.dirs))
	return before
}

func (in *instance) awaitExit(ids ...process.Identity) {
	in.Helper()
	for _, id := range ids {
		in.until(fmt.Sprint(id.PID, " has ended"), func() bool { return !id.Alive() })
	}
}

func TestACrashedDaemonIsReplacedAndLearnsWhy(t *testing.T) {
	in := start(t)
	first := in.replace(in.last.Daemon, syscall.SIGKILL)
	assert.Equal(t, in.last.LastDeath, "the daemon died (signal: killed)")
	in.replace(in.last.Daemon, syscall.SIGUSR2)
	assert.Assert(t, cmp.Contains(in.last.LastDeath, "exit status 1"))
	assert.Equal(t, in.last.Respawns, 2)
	assert.Equal(t, in.last.Heart, first.Heart)
	assert.Equal(t, strings.Count(in.log(paths.EventsLog), `"crashed"`), 2)
	in.until("its last output is in the log", func() bool { return strings.Contains(in.log(paths.DaemonLog), io.ErrNoProgress.Error()) })
	assert.Equal(t, in.log(cleanUpLog), "")
}

func TestARestartIsNoCrashAndResetsTheCount(t *testing.T) {
	in := start(t)
	in.replace(in.last.Daemon, syscall.SIGKILL)
	before := in.replace(in.last.Daemon, syscall.SIGUSR1)
	assert.Equal(t, in.last.Heart, before.Heart)
	assert.Assert(t, in.last.Respawns == 0 && in.last.LastDeath == "", "%+v", in.last)
	assert.Equal(t, strings.Count(in.log(paths.EventsLog), `"crashed"`), 1)
	assert.Equal(t, in.log(cleanUpLog), "")
}

func TestADaemonBecomesTheHeartWhenThatDies(t *testing.T) {
	in := start(t)
	for respawns := 1; respawns <= 2; respawns++ {
		before := in.replace(in.last.Heart, syscall.SIGKILL)
		assert.Equal(t, in.last.Heart, before.Daemon)
		assert.Equal(t, in.last.LastDeath, "the heart died")
		assert.Equal(t, in.last.Respawns, respawns)
	}
}

func TestOnlyASilentDaemonIsKilled(t *testing.T) {
	t.Setenv("MAX_MISSED_BEATS", "3")
	in := start(t)
	in.await("a daemon that beats has outlived the limit", func(r report) bool { return r.Uptime > 4*BeatInterval })
	frozen := in.replace(in.last.Daemon, syscall.SIGSTOP)
	assert.Equal(t, in.last.LastDeath, "the daemon was silent for 3s, and was killed")
	assert.Assert(t, !frozen.Daemon.Alive())
}

func TestOnlyASilentHeartIsReplaced(t *testing.T) {
	t.Setenv("MAX_MISSED_BEATS", "5")
	in := start(t)
	in.await("a heart that beats has outlived the limit", func(r report) bool { return r.Uptime > 6*BeatInterval })
	frozen := in.replace(in.last.Heart, syscall.SIGSTOP)
	assert.Equal(t, in.last.LastDeath, "the heart was silent for 5s, and was killed")
	assert.Equal(t, in.last.Heart, frozen.Daemon)
	in.awaitExit(frozen.Heart)
}

func TestAStopCleansUpUnderTheLock(t *testing.T) {
	for name, stop := range map[string]func(report) error{
		"the daemon exits":       func(r report) error { return r.Daemon.Signal(syscall.SIGTERM) },
		"the heart is signalled": func(r report) error { return r.Heart.Signal(syscall.SIGTERM) },
		"the daemon is frozen": func(r report) error {
			_ = r.Daemon.Signal(syscall.SIGSTOP)
			return r.Heart.Signal(syscall.SIGTERM)
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The heart must wake the frozen daemon, and not kill it for its silence.
			t.Setenv("MAX_MISSED_BEATS", "1000")
			in := start(t)
			assert.ErrorIs(t, Run(t.Context(), in.dirs, nil), ErrLocked)
			assert.NilError(t, stop(in.last))
			in.awaitExit(in.last.Daemon, in.last.Heart)
			assert.Equal(t, in.log(cleanUpLog), "locked: true cancelled: false\n")
			assert.Equal(t, in.log(paths.EventsLog), "")
		})
	}
}

func TestRemovingTheFolderEndsEveryProcess(t *testing.T) {
	in := start(t)
	assert.NilError(t, in.last.Daemon.Signal(syscall.SIGHUP))
	in.await("the daemon has a child", func(r report) bool { return r.Child.PID != 0 })
	child := in.replace(in.last.Daemon, syscall.SIGKILL).Child
	t.Cleanup(func() { assert.Check(t, child.Kill()) })
	assert.Assert(t, child.Alive(), "a guest must survive its daemon")

	assert.NilError(t, os.RemoveAll(in.dirs.Data))
	in.awaitExit(in.last.Daemon, in.last.Heart, child)
	assert.Equal(t, in.log(cleanUpLog), "", "a new folder of that name would be another daemon's")
}

func TestTheHeartDoesNotInheritItsCallersFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inherited")
	fd, err := unix.Open(path, unix.O_CREAT|unix.O_WRONLY, 0o600)
	assert.NilError(t, err)
	defer unix.Close(fd)
	in := start(t)
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", in.last.Heart.PID, fd))
	assert.Assert(t, filepath.Base(target) != "inherited")
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	assert.NilError(t, err)
	assert.Equal(t, flags, 0, "`rd run` must still pass it on")
}

func TestADaemonNeedsAHeart(t *testing.T) {
	_, err := Attach(paths.Paths{})
	assert.ErrorContains(t, err, "only the heart starts this command")
}
