package download

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

// DefaultLimit is a size that no single program exceeds.
const DefaultLimit = 256 * config.MiB

// ErrChecksum reports a download whose content is not the expected one.
var ErrChecksum = errors.New("it does not have the checksum that the source gives")

// File describes a download.
type File struct {
	URL string
	// Checksum is that of the content at URL.
	Checksum digest.Digest
	// Path is where the file goes. Path.lock stays beside it, and Path.partial-* while it is incomplete.
	Path string
	// Extract, if set, says that URL is a .tar.gz, and names the member that goes to Path.
	Extract string
	// Limit bounds the download and the extracted member. Zero means DefaultLimit.
	Limit config.Size
	// Progress, if set, is called when data begins to come, at intervals, and at the end.
	Progress func(Progress)
}

// Fetch puts a verified file at f.Path, unless it is there already. A file with another checksum is
// replaced, but an extracted one cannot be checked and is kept. Callers for one Path take turns,
// also across processes.
func (c Client) Fetch(ctx context.Context, f File) error {
	f.Limit = cmp.Or(f.Limit, DefaultLimit)
	if err := errors.Join(f.Checksum.Validate(), os.MkdirAll(filepath.Dir(f.Path), 0o700)); err != nil {
		return err
	}
	lock := flock.New(f.Path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(f.Path); err == nil && (f.Extract != "" || f.matches(f.Path)) {
		return nil
	}
	if err := f.removeStale(); err != nil {
		return err
	}
	if err := c.completePartial(ctx, f); err != nil {
		return err
	}
	if f.Extract != "" {
		return errors.Join(f.extract(), os.Remove(f.partial()))
	}
	if err := os.Rename(f.partial(), f.Path); err != nil {
		return err
	}
	return store.Sync(filepath.Dir(f.Path))
}

const partialInfix = ".partial-"

// partial has the checksum in its name, so that a new version of the file never continues an old one.
func (f File) partial() string { return f.Path + partialInfix + f.Checksum.Encoded()[:16] }

// removeStale removes the other versions of the file, whole or partial.
func (f File) removeStale() error {
	dir, name := filepath.Split(f.Path)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+partialInfix) && entry.Name() != filepath.Base(f.partial()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, store.Remove(f.Path))
}

func (f File) matches(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	found, err := f.Checksum.Algorithm().FromReader(file)
	return err == nil && found == f.Checksum
}

// completePartial downloads until the partial file has the checksum. It keeps that file only if it is worth resuming.
func (c Client) completePartial(ctx context.Context, f File) error {
	var offset config.Size
	if info, err := os.Stat(f.partial()); err == nil {
		offset = config.Size(info.Size())
	}
	if offset > 0 && f.matches(f.partial()) {
		return store.Sync(f.partial())
	}
	err := c.receive(ctx, f, offset)
	if _, refused := errors.AsType[*StatusError](err); offset > 0 && (refused || errors.Is(err, ErrChecksum)) {
		// The earlier bytes may be damaged, or the server may refuse ranges or send the wrong one.
		err = c.receive(ctx, f, 0)
	}
	// After a failed write the disk is probably full, and the partial file would keep it so.
	unwritten, isPathError := errors.AsType[*fs.PathError](err)
	if errors.Is(err, ErrChecksum) || errors.Is(err, tooLarge(f.Limit)) || isPathError && unwritten.Path == f.partial() {
		return errors.Join(err, store.Remove(f.partial()))
	}
	return err
}

// receive makes one request, writes the answer to the partial file and verifies that.
func (c Client) receive(ctx context.Context, f File, offset config.Size) error {
	err := c.get(ctx, f.URL, offset, func(response *http.Response, body io.Reader) error {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if offset == 0 || response.StatusCode != http.StatusPartialContent {
			offset, flags = 0, os.O_WRONLY|os.O_CREATE|os.O_TRUNC
		}
		progress := &meter{offset: offset, began: time.Now(), callback: f.Progress}
		if config.Size(response.ContentLength) > f.Limit-offset {
			return tooLarge(f.Limit)
		} else if response.ContentLength > 0 {
			progress.total = offset + config.Size(response.ContentLength)
		}
		file, err := os.OpenFile(f.partial(), flags, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		progress.report()
		if _, err := io.Copy(io.MultiWriter(file, progress), io.LimitReader(body, int64(f.Limit-offset)+1)); err != nil {
			return err
		} else if offset+progress.received > f.Limit {
			return tooLarge(f.Limit)
		}
		progress.report()
		return file.Sync()
	})
	if err == nil && !f.matches(f.partial()) {
		return ErrChecksum
	}
	return err
}

func (f File) extract() error {
	archive, err := os.Open(f.partial())
	if err != nil {
		return err
	}
	defer archive.Close()
	unzipped, err := gzip.NewReader(archive)
	for members := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		if header, err = members.Next(); err == nil && path.Clean(header.Name) == f.Extract {
			data, err := ReadAll(members, f.Limit)
			if err != nil {
				return err
			}
			return store.WriteFile(f.Path, data)
		}
	}
	return fmt.Errorf("the archive holds no %s: %w", f.Extract, err)
}
