//go:build unix

package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Stamp returns a string that changes when a file is written or replaced, or "" if there is no file.
// It includes the ctime, which no program can set.
func Stamp(path string) string { return stamp(path, unix.Stat) }

// LinkStamp is Stamp for a link itself.
func LinkStamp(path string) string { return stamp(path, unix.Lstat) }

func stamp(path string, statFunc func(string, *unix.Stat_t) error) string {
	var stat unix.Stat_t
	if statFunc(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, " ", stat.Size, " ", stat.Mtim.Nano(), " ", stat.Ctim.Nano())
}

// FolderID identifies a folder across moves, and differs for a copy. It is empty for a missing folder.
func FolderID(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
