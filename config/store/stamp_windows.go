package store

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// Stamp differs once a file has been written, and is empty if there is none.
func Stamp(path string) string { return stamp(os.Stat(path)) }

// LinkStamp is Stamp for a link itself.
func LinkStamp(path string) string { return stamp(os.Lstat(path)) }

func stamp(info fs.FileInfo, err error) string {
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// FolderID stays with a folder that is moved, and differs for a copy. It is empty if there is none.
func FolderID(path string) string {
	info, err := Inspect(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.VolumeSerialNumber, ":", info.FileIndexHigh, ":", info.FileIndexLow)
}

// Inspect returns what Windows tells only of a file that is open.
func Inspect(path string) (info windows.ByHandleFileInformation, err error) {
	file, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer file.Close()
	err = windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info)
	return info, err
}
