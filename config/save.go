package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

// Update replaces a settings file with the result of change. Concurrent calls take turns.
// A link stays a link, and the file keeps its mode, owner and group.
func Update(ctx context.Context, path string, change func(Source) (Source, error)) error {
	target := paths.Resolved(path)
	if err := brokenLink(path); err != nil {
		return &Error{File: path, Cause: err.Error()}
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return fmt.Errorf("cannot make the folder for the settings: %w", err)
	}
	lock, err := lockFolder(ctx, filepath.Dir(target))
	if err != nil {
		return err
	}
	defer lock.Close()

	before, err := ReadSource(path)
	if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil || bytes.Equal(before.Data, after.Data) {
		return err
	}
	if err := CheckWritable(path); err != nil {
		return err
	}
	if err := save(target, after.Data); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

func lockFolder(ctx context.Context, folder string) (*os.File, error) {
	for {
		if lock, err := tryLock(folder); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// CheckWritable returns an error for a read-only file, even for root, because that mode means that something else manages it.
func CheckWritable(path string) error {
	info, err := os.Stat(path)
	if err == nil && (info.Mode().Perm()&0o222 == 0 || !mayWrite(path)) {
		return fmt.Errorf("%s is read-only, so nothing was changed; make it writable, or change it where it comes from", path)
	}
	return nil
}

// save renames a new file into place wherever that gives the same file as writing would.
func save(path string, data []byte) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return store.WriteFile(path, data)
	} else if err != nil {
		return err
	}
	if replaceable(path, info) {
		err := store.Replace(path, data, info.Mode().Perm())
		// A rename fails if the folder is not writable, or the file is a mount point or is held open.
		if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.EBUSY) {
			return err
		}
	}
	return overwrite(path, data, info.Size())
}

// overwrite allocates the space that it needs first, so that a full disk leaves the old text intact.
func overwrite(path string, data []byte, oldSize int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt(bytes.Repeat([]byte(" "), max(len(data)-int(oldSize), 0)), oldSize); err != nil {
		return errors.Join(err, file.Truncate(oldSize))
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}
