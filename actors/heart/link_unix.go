//go:build unix

package heart

import (
	"errors"
	"io"
	"os"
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
		_, _ = io.Copy(io.Discard, l.beats)
		close(l.orphaned)
	}()
	go func() {
		for l.lock.covers(dirs.Data) {
			time.Sleep(BeatInterval)
		}
		close(l.folderRemoved)
	}()
	return l, nil
}

// Beat tells the heart that the daemon is alive. It never blocks.
func (l *Link) Beat() {
	_ = unix.Send(l.BeatFD, []byte{0}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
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
	l.recordDeath(l.paths, "the heart died")
	return l.lock.execHeart(l.paths, l.handover)
}
