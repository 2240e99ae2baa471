// Package image builds the guest from its embedded recipe, and caches it by the recipe's hash.
package image

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"example.com/rd/config/store"
)

//go:embed all:recipe
var recipe embed.FS

// The files of an image, in the cache and in an instance alike.
const (
	Kernel = "kernel"
	Initrd = "initrd"
	Disk   = "system.img"

	manifestName = "manifest.json"
)

var files = []string{Kernel, Initrd, Disk}

type manifest struct {
	ID        string            `json:"id"`
	Checksums map[string]uint32 `json:"checksums"`
}

// ID names the image that this program's recipe gives.
var ID = sync.OnceValue(func() string {
	hash := sha256.New()
	// Embedded files cannot fail to be read.
	_ = fs.WalkDir(recipe, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := recipe.ReadFile(path)
		fmt.Fprintf(hash, "%s %d %s", path, len(content), content)
		return nil
	})
	return fmt.Sprintf("%s-%.8x", runtime.GOARCH, hash.Sum(nil))
})

// IsCurrent reports whether a folder holds a whole image of this program's recipe.
func IsCurrent(dir string) bool {
	m, err := store.Read[manifest](filepath.Join(dir, manifestName))
	if err != nil || m.ID != ID() {
		return false
	}
	for _, name := range files {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			return false
		}
	}
	return true
}

// Cache is the folder that holds images.
type Cache string

// Dir is where the current image is, or will be.
func (c Cache) Dir() string { return filepath.Join(string(c), "images", ID()) }

// Ensure builds the image unless the cache has it. An image appears by one
// rename, after it is on disk, so no interruption leaves a bad one.
func (c Cache) Ensure(ctx context.Context, stage func(string)) error {
	if IsCurrent(c.Dir()) {
		return nil
	}
	return c.locked(ctx, stage, func() error {
		if IsCurrent(c.Dir()) {
			return nil
		}
		return c.build(ctx, stage)
	})
}

func (c Cache) locked(ctx context.Context, stage func(string), work func() error) error {
	if err := os.MkdirAll(filepath.Dir(c.Dir()), 0o755); err != nil {
		return fmt.Errorf("making the image cache: %w; RD_CACHE moves it", err)
	}
	lock := flock.New(filepath.Join(string(c), "build.lock"))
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

// Install copies the image to dir, replacing what is there. It builds the image
// first if the cache has none, or has a damaged one.
func (c Cache) Install(ctx context.Context, dir string, stage func(string)) error {
	attempt := func() error {
		if err := c.Ensure(ctx, stage); err != nil {
			return err
		}
		stage("copying the system disk")
		return copyImage(ctx, c.Dir(), dir)
	}
	if err := attempt(); !errors.Is(err, errChecksum) {
		return err
	}
	if err := c.locked(ctx, stage, func() error { return os.RemoveAll(c.Dir()) }); err != nil {
		return err
	}
	return attempt()
}

var errChecksum = errors.New("does not match its checksum")

// copyImage writes the manifest last, so a copy that was cut short is not taken for an image.
func copyImage(ctx context.Context, from, to string) error {
	m, err := store.Read[manifest](filepath.Join(from, manifestName))
	if err != nil {
		return err
	}
	if err := errors.Join(Discard(to), os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	for _, name := range files {
		sum, err := copySparse(ctx, filepath.Join(from, name), filepath.Join(to, name))
		if err == nil && sum != m.Checksums[name] {
			err = fmt.Errorf("%s %w", filepath.Join(from, name), errChecksum)
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(to))
		}
	}
	return store.Write(filepath.Join(to, manifestName), m)
}

// Discard removes an image.
func Discard(dir string) error {
	if err := store.Remove(filepath.Join(dir, manifestName)); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
