// Package download gets files of a bounded size from a release's site.
//
// It is rd's own wiring and may change in any release.
package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

const (
	maxSize = 256 * config.MiB
	// maxSilence is how long a server may send nothing.
	maxSilence = time.Minute
)

var (
	// ErrNotFound reports a server that has answered, and lacks the file.
	ErrNotFound = errors.New("404 Not Found")

	errSilent = fmt.Errorf("the server was silent for %s", config.FormatDuration(maxSilence))
)

// lively puts off a timer for as long as data comes.
type lively struct {
	io.Reader
	timer *time.Timer
}

func (l lively) Read(buffer []byte) (int, error) {
	defer l.timer.Reset(maxSilence)
	return l.Reader.Read(buffer)
}

// ReadAll refuses what is larger than any program.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxSize)+1))
	if config.Size(len(data)) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %s", maxSize)
	}
	return data, err
}

// Get takes as long as it needs, while data comes.
func Get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer timer.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return ReadAll(lively{response.Body, timer})
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s answered %w", url, ErrNotFound)
	}
	return nil, fmt.Errorf("%s answered %s", url, response.Status)
}

// Unpack returns one file of a .tar.gz.
func Unpack(packed []byte, name string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	for files := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		if header, err = files.Next(); err == nil && filepath.Clean(header.Name) == name {
			return ReadAll(files)
		}
	}
	return nil, fmt.Errorf("the archive holds no %s: %w", name, err)
}

// Keep puts a file in the cache, and takes away what a crash has left of an earlier attempt.
func Keep(path string, data []byte) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), store.Remove(path)); err != nil {
		return err
	}
	return store.WriteFile(path, data)
}
