//go:build linux

package fileserver_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
)

func TestOpenFilesAndLocksOutliveEachProcess(t *testing.T) {
	s := newShare(t)
	s.inGuest("mkdir d")
	fd := s.open(s.guest, "d/file", unix.O_RDWR|unix.O_CREAT)
	defer unix.Close(fd)
	s.inGuest("chmod 444 d/file; mv d moved")
	host := s.open(s.host, "moved/file", unix.O_RDWR)
	defer unix.Close(host)
	assert.NilError(t, unix.Flock(fd, unix.LOCK_EX))
	assert.NilError(t, lockRange(fd, unix.F_WRLCK, 5, 5))
	for _, role := range []string{"server", "agent", "notifier", "server"} {
		s.kill(role)
		_, err := unix.Write(fd, []byte(role+" "))
		assert.NilError(t, err)
		assert.ErrorIs(t, unix.Flock(host, unix.LOCK_SH|unix.LOCK_NB), unix.EAGAIN)
		assert.ErrorIs(t, lockRange(host, unix.F_RDLCK, 9, 1), unix.EAGAIN)
		assert.NilError(t, lockRange(host, unix.F_RDLCK, 10, 1))
	}
	assert.Equal(t, s.onHost("cat moved/file"), "server agent notifier server")
}

func TestAHandleThatCannotBeRestoredIsStale(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >replaced; echo old >kept")
	replaced, kept := s.open(s.guest, "replaced", unix.O_RDWR), s.open(s.guest, "kept", unix.O_RDWR)
	defer unix.Close(replaced)
	defer unix.Close(kept)
	s.whileStopped(func() {
		assert.Check(t, os.Remove(s.host+"/replaced"))
		assert.Check(t, os.WriteFile(s.host+"/replaced", []byte("new\n"), 0o644))
	}, unix.SIGKILL)
	_, err := content(replaced)
	assert.ErrorIs(t, err, unix.ESTALE)
	_, err = unix.Write(replaced, []byte("x"))
	assert.ErrorIs(t, err, unix.ESTALE)
	assert.Equal(t, s.inGuest("cat replaced kept"), "new\nold")

	t.Log("Without the journal, open files are lost and names still work.")
	s.guest = s.bind(".")
	s.whileStopped(func() { assert.NilError(t, os.Remove(s.options.Journal)) }, unix.SIGKILL)
	_, err = unix.Write(kept, []byte("x"))
	assert.ErrorIs(t, err, unix.ESTALE)
	assert.Equal(t, s.inGuest("cat replaced kept"), "new\nold")
}

func TestEachRequestTakesEffectOnceAcrossKills(t *testing.T) {
	s := newShare(t)
	log := s.open(s.guest, "log", unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND)
	defer unix.Close(log)
	s.inGuest("echo a >a; echo b >b")
	at := func(name string) string { return s.guest + "/" + name }
	round := func() error {
		for i, step := range []func() error{
			func() error { return unix.Mkdir(at("d"), 0o755) },
			func() error {
				fd, err := unix.Open(at("d/new"), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o444)
				unix.Close(fd)
				return err
			},
			func() error { return unix.Link(at("d/new"), at("d/link")) },
			func() error { return unix.Rename(at("d"), at("e")) },
			func() error {
				return unix.Renameat2(unix.AT_FDCWD, at("a"), unix.AT_FDCWD, at("b"), unix.RENAME_EXCHANGE)
			},
			func() error { return unix.Unlink(at("e/new")) },
			func() error { return unix.Unlink(at("e/link")) },
			func() error { return unix.Rmdir(at("e")) },
			func() error { _, err := unix.Write(log, []byte("x")); return err },
		} {
			if err := step(); err != nil {
				return fmt.Errorf("step %d: %w", i, err)
			}
		}
		return nil
	}
	rounds, stop, done := 0, make(chan struct{}, 1), make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && len(stop) == 0; rounds++ {
			err = round()
		}
		done <- err
	}()
	for i := range 40 {
		s.kill([]string{"server", "agent"}[i%2])
	}
	stop <- struct{}{}
	assert.NilError(t, <-done)
	want := strings.Repeat("x", rounds) + []string{"a\nb", "b\na"}[rounds%2]
	assert.Equal(t, s.onHost("cat log a b"), want)
	assert.Equal(t, s.inGuest("cat log a b"), want)
}

func TestAListingGoesOnAcrossAKill(t *testing.T) {
	s := newShare(t)
	s.onHost("seq 300 | xargs touch")
	s.sync()
	folder := os.NewFile(uintptr(s.open(s.guest, ".", unix.O_RDONLY)), "folder")
	defer folder.Close()
	first, err := folder.Readdirnames(50)
	assert.NilError(t, err)
	s.onHost("rm " + strings.Join(first, " "))
	s.kill("server")
	rest, err := folder.Readdirnames(-1)
	assert.NilError(t, err)
	assert.Equal(t, len(rest), 250)
}

func TestALockIsLostIfTheFileWasWrittenInBetween(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >db")
	fd := s.open(s.guest, "db", unix.O_RDWR)
	defer unix.Close(fd)
	assert.NilError(t, lockRange(fd, unix.F_WRLCK, 0, 0))
	s.whileStopped(func() { assert.Check(t, os.WriteFile(s.host+"/db", []byte("rolled back"), 0)) }, unix.SIGKILL)
	_, err := unix.Write(fd, []byte("x"))
	assert.ErrorIs(t, err, unix.ESTALE)
}

func TestLargeTransfersUnderLocksGoOnAcrossKills(t *testing.T) {
	s := newShare(t)
	stop, done := make(chan struct{}, 1), make(chan error)
	const writers = 4
	for i := range writers {
		fd := s.open(s.guest, fmt.Sprint(i), unix.O_RDWR|unix.O_CREAT|unix.O_DIRECT)
		defer unix.Close(fd)
		assert.NilError(t, unix.Flock(fd, unix.LOCK_EX))
		go func() {
			var err error
			for round, read := 0, make([]byte, 1<<20); err == nil && len(stop) == 0; round++ {
				written := bytes.Repeat([]byte{byte(round)}, len(read))
				_, writeErr := unix.Pwrite(fd, written, 0)
				_, readErr := unix.Pread(fd, read, 0)
				if err = errors.Join(writeErr, readErr); err == nil && !bytes.Equal(read, written) {
					err = errors.New("it read other data than it wrote")
				}
			}
			done <- err
		}()
	}
	for i := range 10 {
		s.kill([]string{"server", "agent"}[i%2])
	}
	stop <- struct{}{}
	for range writers {
		assert.Check(t, <-done)
	}
}
