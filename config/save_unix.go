//go:build unix

package config

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/rd/config/paths"
)

// tryLock locks the folder, because the file gets replaced and a lock file would be left behind.
// It returns nil while another process has the lock.
func tryLock(folder string) (*os.File, error) {
	lock, err := os.Open(folder)
	if err == nil && errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, lock.Close()
	}
	return lock, err
}

func mayWrite(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// replaceable reports whether a new file of ours would have the same names, owner and group.
func replaceable(_ string, info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 1 && paths.OwnedByUs(info) && int(stat.Gid) == os.Getegid()
}
