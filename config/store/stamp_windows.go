package store

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// Stamp returns a string that changes when a file is written, or "" if there is no file.
func Stamp(path string) string { return stamp(os.Stat(path)) }

// LinkStamp is Stamp for a link itself.
func LinkStamp(path string) string { return stamp(os.Lstat(path)) }

func stamp(info fs.FileInfo, err error) string {
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// FolderID identifies a folder across moves, and differs for a copy. It is empty for a missing folder.
func FolderID(path string) string {
	info, err := Inspect(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.VolumeSerialNumber, ":", info.FileIndexHigh, ":", info.FileIndexLow)
}

// Inspect returns the details that Windows gives only for an open file.
func Inspect(path string) (info windows.ByHandleFileInformation, err error) {
	file, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer file.Close()
	err = windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info)
	return info, err
}
