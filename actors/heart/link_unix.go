//go:build unix

package heart

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/rd/config/paths"
)

// Link is the daemon's connection to its heart.
type Link struct {
	handover
	paths                   paths.Paths
	lock                    *Lock
	beats                   *os.File
	orphaned, folderRemoved chan struct{}
	// heard says that the heart has beaten since the last tick, and killedHeart that it was silent for too long.
	heard, killedHeart atomic.Bool
}

// Attach finds the heart that started this process.
func Attach(dirs paths.Paths) (*Link, error) {
	record, ok := takeHandover()
	if !ok || record.BeatFD == 0 {
		return nil, errors.New("only the heart starts this command; use `rd daemon run`")
	}
	unix.CloseOnExec(record.BeatFD)
	l := &Link{
		handover: record, paths: dirs, lock: inheritedLock(record.LockFD), beats: os.NewFile(uintptr(record.BeatFD), "beats"),
		orphaned: make(chan struct{}), folderRemoved: make(chan struct{}),
	}
	go func() {
		defer close(l.orphaned)
		for buffer := make([]byte, 64); ; l.heard.Store(true) {
			if _, err := l.beats.Read(buffer); err != nil {
				return
			}
		}
	}()
	if record.HeartBeats {
		go l.watchHeart()
	}
	go func() {
		for l.lock.covers(dirs.Data) {
			time.Sleep(BeatInterval)
		}
		close(l.folderRemoved)
	}()
	return l, nil
}

// Beat tells the heart that the daemon is alive. It never blocks.
func (l *Link) Beat() { sendBeat(l.BeatFD) }

// watchHeart kills a heart that has fallen silent, which then counts as any other that has died.
func (l *Link) watchHeart() {
	heart, missed := os.Getppid(), 0
	for silent := false; !silent; missed, silent = afterTick(missed, l.heard.Swap(false)) {
		select {
		case <-l.orphaned:
			return
		case <-time.After(BeatInterval):
		}
	}
	// While that process is our parent, its id is no other's.
	if os.Getppid() == heart {
		l.killedHeart.Store(true)
		_ = unix.Kill(heart, unix.SIGKILL) // It may have died just now.
	}
}

// Orphaned is closed when the heart has died.
func (l *Link) Orphaned() <-chan struct{} { return l.orphaned }

// FolderRemoved is closed when the instance's folder has been removed, and the lock guards nothing.
func (l *Link) FolderRemoved() <-chan struct{} { return l.folderRemoved }

// BecomeHeart replaces this process with a heart. It returns only on failure.
func (l *Link) BecomeHeart() error {
	// Our output is a pipe to the dead heart.
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		_, _ = unix.Dup2(int(null.Fd()), 1), unix.Dup2(int(null.Fd()), 2)
	}
	cause := "the heart died"
	if l.killedHeart.Load() {
		cause = fmt.Sprintf("the heart was silent for %v, and was killed", silenceLimit())
	}
	l.recordDeath(l.paths, cause)
	return l.lock.execHeart(l.paths, l.handover)
}
