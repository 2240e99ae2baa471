//go:build unix

package heart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/rd/actors/journal"
	"example.com/rd/actors/logfile"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Spawn starts a heart that outlives us, and gives it the lock.
func Spawn(dirs paths.Paths, lock *Lock) error {
	defer lock.Release()
	if err := dirs.MakePrivate(dirs.Logs); err != nil {
		return err
	}
	log, err := os.OpenFile(dirs.Log(paths.DaemonLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	defer withholdInherited()()
	cmd := &exec.Cmd{
		Path: ThisProgram(), Args: heartArgs(dirs.Instance), Dir: "/", Env: handover{LockFD: 3}.environment(),
		Stderr: log, ExtraFiles: []*os.File{lock.folder}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only reaps; the lock tells whether a heart lives
	return nil
}

// withholdInherited keeps our caller's open files from a child, until undo. A pipe
// would keep them waiting for as long as the daemon lives, yet `rd run` must pass it on.
func withholdInherited() (undo func()) {
	var inherited []uintptr
	entries, _ := os.ReadDir(ownFiles) // without it, no daemon runs anyway
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.CloseOnExec(fd)
			inherited = append(inherited, uintptr(fd))
		}
	}
	return func() {
		for _, fd := range inherited {
			_, _ = unix.FcntlInt(fd, unix.F_SETFD, 0) // it is still open
		}
	}
}

// Run is the heart. It keeps a daemon running until that exits cleanly or ctx
// ends, and then calls sweep, still holding the lock.
func Run(ctx context.Context, paths paths.Paths, sweep func(context.Context) error) error {
	h := heart{paths: paths, childExits: make(chan os.Signal, 1)}
	var inherited bool
	if h.record, inherited = takeHandover(); inherited {
		h.lock = inheritedLock(h.record.LockFD)
	} else {
		var err error
		if h.lock, err = TryLock(paths); err != nil {
			return err
		}
	}
	defer h.lock.Release()
	if err := adoptOrphans(); err != nil {
		return err
	}
	signal.Notify(h.childExits, syscall.SIGCHLD)

	h.keepDaemon(ctx)
	var err error
	if h.lock.covers(paths.Data) {
		err = sweep(context.WithoutCancel(ctx))
	}
	err = errors.Join(err, killOrphans())
	reap(0)
	return err
}

type heart struct {
	paths      paths.Paths
	lock       *Lock
	record     handover
	childExits chan os.Signal
}

func (h *heart) keepDaemon(ctx context.Context) {
	var pause time.Duration
	for h.lock.covers(h.paths.Data) {
		born := time.Now()
		death := h.runDaemon(ctx)
		if death == nil || ctx.Err() != nil {
			return
		}
		if errors.Is(death, ErrRestart) {
			death = fmt.Errorf("restarting the heart: %w", h.lock.execHeart(h.paths, handover{}))
		}
		h.record.recordDeath(h.paths, death.Error())

		if time.Since(born) >= healthyAfter {
			pause = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(max(2*pause, 100*time.Millisecond), longestPause)
	}
}

func (r *handover) recordDeath(paths paths.Paths, cause string) {
	r.Respawns, r.LastDeath, r.DiedAt = r.Respawns+1, cause, time.Now()
	journal.Append(paths, journal.Event{Time: r.DiedAt, Actor: messages.Root, Type: journal.Type(supervisor.Crashed), Message: cause})
}

// runDaemon returns how a daemon died, or nil if it exited cleanly.
func (h *heart) runDaemon(ctx context.Context) (death error) {
	daemon, beats, err := h.startDaemon()
	if err != nil {
		return err
	}
	defer beats.Close()
	defer daemon.Release() //nolint:errcheck // reap has waited for it

	stopping, missed := ctx.Done(), 0
	ticks := time.NewTicker(BeatInterval)
	defer ticks.Stop()
	for {
		select {
		case <-stopping:
			stopping = nil
			_, _ = daemon.Signal(syscall.SIGTERM), daemon.Signal(syscall.SIGCONT)
		case <-ticks.C:
			if missed++; heard(beats) {
				missed = 0
			} else if missed >= missedBeats {
				death = fmt.Errorf("the daemon was silent for %v, and was killed", missedBeats*BeatInterval)
				_ = daemon.Kill()
			}
		case <-h.childExits:
		}
		switch status, ended := reap(daemon.Pid); {
		case !ended:
		case status.Signaled():
			return cmp.Or(death, fmt.Errorf("the daemon died (signal: %v)", status.Signal()))
		case status.ExitStatus() == RestartExitCode:
			return ErrRestart
		case status.ExitStatus() != 0:
			return fmt.Errorf("the daemon died (exit status %d); see `rd logs daemon`", status.ExitStatus())
		default:
			return nil
		}
	}
}

// startDaemon avoids os/exec, whose Wait would compete with reap.
func (h *heart) startDaemon() (*os.Process, *os.File, error) {
	_ = h.paths.MakePrivate(h.paths.Logs) // a daemon without logs is better than none
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	// macOS cannot do this in the same call. Nothing else in the heart starts a process meanwhile.
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	ours, theirs := os.NewFile(uintptr(pair[0]), "beats"), os.NewFile(uintptr(pair[1]), "beats")
	defer theirs.Close()
	// What the daemon prints, such as a fatal error, goes to the log as it is by then.
	printed, output, err := os.Pipe()
	if err != nil {
		ours.Close()
		return nil, nil, err
	}
	defer output.Close()
	go func() {
		defer printed.Close()
		_, _ = io.Copy(logfile.NewWriter(h.paths.Log(paths.DaemonLog)), printed)
	}()

	record := h.record
	record.LockFD, record.BeatFD = 3, 4
	daemon, err := os.StartProcess(ThisProgram(), daemonArgs(h.paths.Instance), &os.ProcAttr{
		Dir: "/", Env: record.environment(), Files: []*os.File{os.Stdin, output, output, h.lock.folder, theirs},
		// A terminal's Ctrl-C reaches the daemon through us alone.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		ours.Close()
		return nil, nil, fmt.Errorf("starting the daemon: %w", err)
	}
	return daemon, ours, nil
}

func heard(beats *os.File) bool {
	n, _, _ := unix.Recvfrom(int(beats.Fd()), make([]byte, 4096), unix.MSG_DONTWAIT)
	return n > 0
}

// reap collects every child that has ended, and reports on one of them.
func reap(pid int) (status syscall.WaitStatus, ended bool) {
	for {
		var s syscall.WaitStatus
		reaped, err := syscall.Wait4(-1, &s, syscall.WNOHANG, nil)
		if reaped == pid {
			status, ended = s, true
		}
		if reaped <= 0 && !errors.Is(err, syscall.EINTR) {
			return status, ended
		}
	}
}

// execHeart turns this process into a heart, of the program that is installed now.
func (l *Lock) execHeart(paths paths.Paths, record handover) error {
	record.LockFD, record.BeatFD = int(l.folder.Fd()), 0
	if _, err := unix.FcntlInt(l.folder.Fd(), unix.F_SETFD, 0); err != nil {
		return err
	}
	defer unix.CloseOnExec(record.LockFD)
	return syscall.Exec(newestProgram(), heartArgs(paths.Instance), record.environment())
}
