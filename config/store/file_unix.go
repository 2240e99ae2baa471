//go:build unix

package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Replace gives a path new content and a mode, wholly or not at all.
func Replace(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	// Not renameio.WriteFile, which would keep the old file's mode.
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // Remove takes what is left
	if _, err := pending.Write(data); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(dir)
}

// Sync flushes a file or a folder to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
