package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

const downloadPrefix = "cloud-"

var downloadName = regexp.MustCompile("^" + downloadPrefix + "[0-9a-f]{8}$")

func (o Order) images() string { return filepath.Join(o.Paths.Cache, "images") }

func (o Order) downloads() string { return filepath.Join(o.Paths.Cache, "downloads") }

// cached is the folder of the freshest image that will do, or empty.
func (o Order) cached() (best string) {
	for _, id := range o.ids() {
		if dir := filepath.Join(o.images(), id); IDIn(dir) == id && (best == "" || isFresher(dir, best)) {
			best = dir
		}
	}
	return best
}

func isFresher(dir, than string) bool {
	return manifestIn(dir).Refreshed.After(manifestIn(than).Refreshed)
}

// RefreshedSince reports whether the cache has a replacement for the image in a folder.
func (o Order) RefreshedSince(dir string) bool {
	cached := o.cached()
	return cached != "" && isFresher(cached, dir)
}

// Ensure makes the image unless the cache has it, and returns its folder.
func (o Order) Ensure(ctx context.Context, stage func(string)) (dir string, err error) {
	if dir = o.cached(); dir != "" {
		return dir, nil
	}
	err = o.locked(ctx, stage, func() error {
		if dir = o.cached(); dir == "" {
			dir, err = o.make(ctx, stage, time.Time{})
		}
		return err
	})
	return dir, err
}

// Install copies the image to dir, replacing what is there. It makes the image
// first if the cache has none, or has a damaged one.
func (o Order) Install(ctx context.Context, dir string, stage func(string)) error {
	from, err := o.Ensure(ctx, stage)
	if err != nil {
		return err
	}
	attempt := func() error {
		stage("copying the system disk")
		return copyImage(ctx, from, dir)
	}
	spoilt := func(err error) bool { return errors.Is(err, errChecksum) || errors.Is(err, fs.ErrNotExist) }
	if err := attempt(); !spoilt(err) {
		return err
	}
	return o.locked(ctx, stage, func() error {
		// A refresh may have replaced it during the copy.
		if from = o.cached(); from != "" {
			if err := attempt(); !errors.Is(err, errChecksum) {
				return err
			}
			if err := Discard(from); err != nil {
				return err
			}
		}
		if from, err = o.make(ctx, stage, time.Time{}); err != nil {
			return err
		}
		return attempt()
	})
}

// Refresh makes the image anew, and then drops the images and downloads that neither it nor the instances use.
func (o Order) Refresh(ctx context.Context, instances []paths.Paths, stage func(string)) (dir string, err error) {
	err = o.locked(ctx, stage, func() error {
		if dir, err = o.make(ctx, stage, time.Now()); err != nil {
			return err
		}
		used := []string{IDIn(dir)}
		for _, paths := range instances {
			used = append(used, IDIn(paths.System()))
		}
		return o.keepOnly(used, stage)
	})
	return dir, err
}

func (o Order) keepOnly(ids []string, stage func(string)) (problems error) {
	images, _ := os.ReadDir(o.images()) // it has just been written to
	for _, entry := range images {
		// RD_CACHE may name a folder that holds other things too.
		if dir := filepath.Join(o.images(), entry.Name()); IDIn(dir) == entry.Name() && !slices.Contains(ids, entry.Name()) {
			stage("dropping the unused image " + entry.Name())
			problems = errors.Join(problems, Discard(dir))
		}
	}
	downloads, _ := os.ReadDir(o.downloads()) // no folder, no downloads
	for _, entry := range downloads {
		hash := strings.TrimPrefix(entry.Name(), downloadPrefix)
		if downloadName.MatchString(entry.Name()) && !slices.ContainsFunc(ids, func(id string) bool { return strings.HasSuffix(id, "-"+hash) }) {
			problems = errors.Join(problems, os.RemoveAll(filepath.Join(o.downloads(), entry.Name())))
		}
	}
	return problems
}

func (o Order) locked(ctx context.Context, stage func(string), work func() error) error {
	if err := os.MkdirAll(o.images(), 0o755); err != nil {
		return fmt.Errorf("making the image cache: %w; RD_CACHE moves it", err)
	}
	lock := flock.New(filepath.Join(o.Paths.Cache, "build.lock"))
	defer lock.Close()
	if free, err := lock.TryLock(); err != nil {
		return fmt.Errorf("locking the image cache: %w; RD_CACHE moves it", err)
	} else if !free {
		stage("waiting for another build of the guest image")
		if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return work()
}

// make needs the cache's lock. An image appears by one rename, after it is on disk, so no interruption leaves a bad one.
func (o Order) make(ctx context.Context, stage func(string), refreshed time.Time) (string, error) {
	w := workshop{dir: filepath.Join(o.Paths.Cache, "image-workshop"), stage: stage}
	if err := w.clear(); err != nil {
		return "", err
	}
	defer w.clear() //nolint:errcheck // the next build tries again
	if err := os.MkdirAll(w.product(), 0o755); err != nil {
		return "", err
	}
	id, err := o.produce(ctx, w)
	if err != nil {
		return "", err
	}
	if err := seal(ctx, w.product(), manifest{ID: id, Refreshed: refreshed}); err != nil {
		return "", err
	}
	dir := filepath.Join(o.images(), id)
	if err := Discard(dir); err != nil {
		return "", err
	}
	if err := os.Rename(w.product(), dir); err != nil {
		return "", err
	}
	return dir, store.Sync(o.images())
}
