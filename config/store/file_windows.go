package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// replaceTimeout is how long a reader or a virus scanner may hold a file open, which keeps it from being replaced.
const replaceTimeout = 2 * time.Second

// Replace atomically gives a path new content. Its folder decides who may read it.
func Replace(path string, data []byte, _ fs.FileMode) error {
	pending, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(pending.Name())
	_, err = pending.Write(data)
	if err := errors.Join(err, pending.Sync(), pending.Close()); err != nil {
		return err
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := os.Rename(pending.Name(), path)
		held := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !held {
			return err
		} else if time.Since(began) > replaceTimeout {
			return &fs.PathError{Op: "replace", Path: path, Err: fs.ErrPermission}
		}
	}
}

// Sync flushes a file to disk. It skips a folder, which Windows cannot flush and NTFS journals.
func Sync(path string) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
