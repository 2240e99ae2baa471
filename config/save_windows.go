package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"

	"example.com/rd/config/store"
)

// tryLock makes a named object, which lasts as long as a handle to it does. It returns nil while another process has it.
func tryLock(folder string) (*os.File, error) {
	name := fmt.Sprintf(`Local\rd-settings-%.8x`, sha256.Sum256([]byte(store.FolderID(folder))))
	lock, err := windows.CreateMutex(nil, false, windows.StringToUTF16Ptr(name))
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		return nil, windows.CloseHandle(lock)
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(lock), name), nil
}

// mayWrite leaves access lists to the write itself.
func mayWrite(string) bool { return true }

// replaceable reports whether the file has no other name.
func replaceable(path string, _ fs.FileInfo) bool {
	info, err := store.Inspect(path)
	return err == nil && info.NumberOfLinks == 1
}
