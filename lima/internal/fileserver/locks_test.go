//go:build linux

package fileserver_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
)

func lockRange(fd int, kind int16, start, length int64) error {
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
}

func TestLocksReachTheHost(t *testing.T) {
	s := newShare(t)
	s.onHost(": >file")
	host, first, second := s.open(s.host, "file", unix.O_RDWR), s.open(s.guest, "file", unix.O_RDWR), s.open(s.guest, "file", unix.O_RDWR)
	defer unix.Close(host)
	defer unix.Close(first)

	assert.NilError(t, unix.Flock(host, unix.LOCK_SH))
	assert.ErrorIs(t, unix.Flock(first, unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN)
	s.refused("flock --verbose --timeout 0.05 file true", "timeout")
	granted := make(chan error)
	go func() { granted <- unix.Flock(first, unix.LOCK_EX) }()
	_, err := unix.Write(host, []byte("under the lock"))
	assert.NilError(t, err)
	assert.NilError(t, unix.Flock(host, unix.LOCK_UN))
	assert.NilError(t, <-granted)
	text, _ := content(first)
	assert.Equal(t, text, "under the lock")
	assert.ErrorIs(t, unix.Flock(host, unix.LOCK_SH|unix.LOCK_NB), unix.EAGAIN)

	assert.NilError(t, lockRange(host, unix.F_WRLCK, 100, 10))
	assert.ErrorIs(t, lockRange(first, unix.F_RDLCK, 0, 0), unix.EAGAIN)
	found := unix.Flock_t{Type: unix.F_RDLCK}
	assert.NilError(t, unix.FcntlFlock(uintptr(first), unix.F_GETLK, &found))
	assert.Equal(t, [2]int64{found.Start, found.Len}, [2]int64{100, 10})

	assert.NilError(t, lockRange(first, unix.F_RDLCK, 0, 20))
	assert.NilError(t, lockRange(second, unix.F_RDLCK, 10, 20))
	assert.ErrorIs(t, lockRange(second, unix.F_WRLCK, 10, 1), unix.EAGAIN)
	assert.NilError(t, lockRange(second, unix.F_WRLCK, 25, 1))
	assert.NilError(t, lockRange(first, unix.F_UNLCK, 0, 0))
	assert.NilError(t, lockRange(host, unix.F_WRLCK, 0, 10))
	assert.ErrorIs(t, lockRange(host, unix.F_WRLCK, 10, 1), unix.EAGAIN)
	unix.Close(second)
	s.eventually(func() error { return lockRange(host, unix.F_WRLCK, 0, 0) })
}

// sqlite starts a client that keeps the database open, and returns a function that gives the answer to some statements.
func (s *share) sqlite(folder string, user uint32) (ask func(string) string, quit func()) {
	cmd := exec.Command("sh", "-c", `cd "$0"; exec sqlite3 db 2>&1`, folder)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=/nonexistent"}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	assert.NilError(s.t, cmd.Start())
	lines := bufio.NewScanner(output)
	ask = func(statements string) (answer string) {
		fmt.Fprintf(input, "%s\n.print END\n", statements)
		for lines.Scan() && lines.Text() != "END" {
			answer += lines.Text() + "\n"
		}
		return strings.TrimSpace(answer)
	}
	ask("") // This skips its greeting.
	return ask, func() {
		input.Close()
		_ = cmd.Wait()
	}
}

func TestSQLiteFromBothSides(t *testing.T) {
	s := newShare(t)
	s.onHost("sqlite3 db 'create table t(n)'")
	inserts := strings.Repeat("insert into t select count(*) from t;", 40)
	host, quitHost := s.sqlite(s.host, hostUser)
	guest, quitGuest := s.sqlite(s.guest, 0)
	answer := make(chan string)
	go func() { answer <- host(".timeout 120000\n" + inserts) }()
	assert.Equal(t, guest(".timeout 120000\n"+inserts), "")
	assert.Equal(t, <-answer, "")
	assert.Equal(t, guest("select count(distinct n) from t;"), "80")
	quitHost()

	t.Log("In WAL mode, the side that has the database open keeps the other out.")
	assert.Equal(t, guest("pragma journal_mode=wal; insert into t values(80);"), "wal")
	assert.Equal(t, s.inGuest("sqlite3 db 'insert into t values(81); select count(*) from t'"), "82")
	output, err := run(s.host, hostUser, "sqlite3 db 'insert into t values(-1)'")
	assert.Assert(t, err != nil && strings.Contains(output, "lock"), output)
	quitGuest()
	s.sync()
	host, quitHost = s.sqlite(s.host, hostUser)
	assert.Equal(t, host("insert into t values(82);"), "")
	s.refused("sqlite3 db 'insert into t values(-1)'", "lock")
	quitHost()
	assert.Equal(t, s.inGuest("sqlite3 db 'pragma integrity_check; select min(n), count(*) from t'"), "ok\n0|83")
}

func TestUnlocksCannotPassTheLimit(t *testing.T) {
	s := newShare(t)
	fd := s.open(s.guest, "file", unix.O_RDWR|unix.O_CREAT)
	defer unix.Close(fd)
	err := lockRange(fd, unix.F_WRLCK, 0, 0)
	for at := int64(1); err == nil && at < 3000; at += 2 {
		err = lockRange(fd, unix.F_UNLCK, at, 1)
	}
	assert.ErrorIs(t, err, unix.ENOLCK)
	assert.NilError(t, lockRange(fd, unix.F_UNLCK, 0, 0))
}
