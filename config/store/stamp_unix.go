//go:build unix

package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Stamp differs once a file has been written or replaced, and is empty if there is none. No program can set the time of change.
func Stamp(path string) string { return stamp(path, unix.Stat) }

// LinkStamp is Stamp for a link itself.
func LinkStamp(path string) string { return stamp(path, unix.Lstat) }

func stamp(path string, look func(string, *unix.Stat_t) error) string {
	var stat unix.Stat_t
	if look(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, " ", stat.Size, " ", stat.Mtim.Nano(), " ", stat.Ctim.Nano())
}

// FolderID stays with a folder that is moved, and differs for a copy. It is empty if there is none.
func FolderID(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
