package lima

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

// A folder is ours when it holds our marker. While it is being created or
// deleted it may not, so an intent names it first. Either way the cure for a
// crash is the same: remove what the intent names.

type folder string

const (
	limaFolder  folder = "lima"
	disksFolder folder = "disks"
)

var folders = []folder{limaFolder, disksFolder}

type marker struct {
	Owner string `json:"owner"`
}

var ourMarker = marker{Owner: "rd"}

func (i *Instance) pathOf(f folder) string {
	if f == limaFolder {
		return i.paths.LimaInstance()
	}
	return i.paths.Disks()
}

func (i *Instance) intended() ([]folder, error) {
	named, err := store.ReadOrZero[[]folder](i.paths.Intent())
	return slices.DeleteFunc(named, func(f folder) bool { return !slices.Contains(folders, f) }), err
}

// owns reports whether a folder is whole and ours. One that is someone else's is an error.
func (i *Instance) owns(f folder) (bool, error) {
	if unfinished, err := i.intended(); err != nil || slices.Contains(unfinished, f) {
		return false, err
	}
	path := i.pathOf(f)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	found, err := store.ReadOrZero[marker](config.OwnerMarker(path))
	if errors.Is(err, store.ErrNewer) || errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	if found != ourMarker {
		return false, fmt.Errorf("%s lacks rd's owner marker (%s), so rd will neither use nor delete it; move it away, or choose another RD_HOME",
			path, filepath.Base(config.OwnerMarker(path)))
	}
	return true, nil
}

// CheckOwner refuses an instance with a folder that is not ours.
func (i *Instance) CheckOwner() error {
	for _, f := range folders {
		if _, err := i.owns(f); err != nil {
			return err
		}
	}
	return nil
}

// Created reports whether the instance's disks exist.
func (i *Instance) Created() bool {
	ours, _ := i.owns(disksFolder)
	return ours
}

// create has fill make a folder that does not exist, and marks it.
func (i *Instance) create(f folder, fill func() error) error {
	if err := store.Write(i.paths.Intent(), []folder{f}); err != nil {
		return err
	}
	path := i.pathOf(f)
	err := fill()
	if err == nil {
		err = errors.Join(store.Write(config.OwnerMarker(path), ourMarker), store.Sync(filepath.Dir(path)))
	}
	if err != nil {
		return errors.Join(err, i.finishIntent())
	}
	return store.Remove(i.paths.Intent())
}

// destroy removes folders, those of them that exist and are ours.
func (i *Instance) destroy(ctx context.Context, doomed ...folder) error {
	var ours []folder
	for _, f := range doomed {
		if owned, err := i.owns(f); err != nil {
			return err
		} else if owned {
			ours = append(ours, f)
		}
	}
	if len(ours) == 0 {
		return nil
	}
	err := store.Write(i.paths.Intent(), ours)
	if err != nil && slices.Contains(ours, disksFolder) && os.RemoveAll(i.paths.System()) == nil {
		// Deleting must work on a full disk, and the system disk is disposable.
		err = store.Write(i.paths.Intent(), ours)
	}
	if err != nil {
		return err
	}
	if slices.Contains(ours, limaFolder) {
		i.deleteLimaInstance(ctx)
	}
	return i.finishIntent()
}

func (i *Instance) finishIntent() error {
	unfinished, err := i.intended()
	if err != nil {
		return err
	}
	for _, f := range unfinished {
		if err := os.RemoveAll(i.pathOf(f)); err != nil {
			return err
		}
	}
	return store.Remove(i.paths.Intent())
}
