package lima

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/image"
)

// A folder is ours when it holds our marker. While it is being created or
// deleted it may not, so an intent names it first. Either way the cure for a
// crash is the same: remove what the intent names. The disks have another name at
// those times, so that no intent, however stale, ever names a data disk in use.

type folder string

const (
	limaFolder    folder = "lima"
	disksFolder   folder = "disks"
	transitFolder folder = "disks in transit"
)

type marker struct {
	Owner string `json:"owner"`
}

var ourMarker = marker{Owner: "rd"}

func (i *Instance) pathOf(f folder) string {
	return map[folder]string{limaFolder: i.paths.LimaInstance(), disksFolder: i.paths.Disks(), transitFolder: i.paths.DisksStaging()}[f]
}

func (i *Instance) intended() ([]folder, error) {
	named, err := store.ReadOrZero[[]folder](i.paths.Intent())
	return slices.DeleteFunc(named, func(f folder) bool { return f != limaFolder && f != transitFolder }), err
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
	found, err := store.ReadOrZero[marker](paths.OwnerMarker(path))
	if errors.Is(err, store.ErrNewer) || errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	if found != ourMarker {
		remedy := "move it away, or choose another RD_HOME"
		if f == disksFolder {
			remedy += `; if it holds your own data disk, write {"version": 1, "data": {"owner": "rd"}} to the marker`
		}
		return false, fmt.Errorf("%s lacks rd's owner marker (%s), so rd will neither use nor delete it; %s",
			path, filepath.Base(paths.OwnerMarker(path)), remedy)
	}
	return true, nil
}

// CheckOwner refuses an instance with a folder that is not ours.
func (i *Instance) CheckOwner() error {
	for _, f := range []folder{limaFolder, disksFolder, transitFolder} {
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

// create has fill make a folder that does not exist, and marks it. The disks then get their proper name.
func (i *Instance) create(f folder, fill func() error) error {
	if err := store.Write(i.paths.Intent(), []folder{f}); err != nil {
		return err
	}
	path := i.pathOf(f)
	err := fill()
	if err == nil {
		err = errors.Join(store.Write(paths.OwnerMarker(path), ourMarker), store.Sync(filepath.Dir(path)))
	}
	if err == nil && f == transitFolder {
		err = errors.Join(os.Rename(path, i.paths.Disks()), store.Sync(i.paths.Data))
	}
	if err != nil {
		return errors.Join(err, i.finishIntent())
	}
	return store.Remove(i.paths.Intent())
}

// destroy removes one of our folders, if it exists.
func (i *Instance) destroy(ctx context.Context, f folder) error {
	if ours, err := i.owns(f); err != nil || !ours {
		return err
	}
	if f == limaFolder {
		if err := store.Write(i.paths.Intent(), []folder{f}); err != nil {
			return err
		}
		i.deleteLimaInstance(ctx)
		return i.finishIntent()
	}

	// Deleting must work on a full disk, and the intent needs room.
	if err := image.Discard(i.paths.System()); err != nil {
		return err
	}
	if err := store.Write(i.paths.Intent(), []folder{transitFolder}); err != nil {
		return err
	}
	if err := os.Rename(i.paths.Disks(), i.paths.DisksStaging()); err != nil {
		return err
	}
	return i.finishIntent()
}

func (i *Instance) finishIntent() error {
	unfinished, err := i.intended()
	if err != nil {
		return err
	}
	for _, f := range unfinished {
		path := i.pathOf(f)
		// The user may have moved the disks to a larger drive, and left a link.
		if target, err := filepath.EvalSymlinks(path); err == nil && f == transitFolder {
			if err := errors.Join(store.Remove(i.dataDiskIn(target)), store.Remove(paths.OwnerMarker(target))); err != nil {
				return err
			}
			_ = os.Remove(target) // it stays if it holds anything of theirs
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return store.Remove(i.paths.Intent())
}
