// Package nerdctl gets the guest its nerdctl, which Debian lacks, and vets its command line.
package nerdctl

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

const (
	version = "2.4.2"
	makers  = "https://github.com/containerd/nerdctl/releases/download/v" + version
	archive = "nerdctl-" + version + "-linux-" + runtime.GOARCH + ".tar.gz"

	maxSize      = 256 * config.MiB
	fetchTimeout = 20 * time.Minute
)

// Program returns the program that a value of containerEngine.nerdctl names. A release is fetched once.
func Program(ctx context.Context, paths config.Paths, setting string, stage func(string)) (program []byte, err error) {
	if setting == config.Auto {
		setting = makers
	}
	path := paths.Expand(setting)
	if !filepath.IsAbs(path) {
		path = paths.Nerdctl(setting + "/" + archive)
		if _, err := os.Stat(path); err != nil {
			stage("fetching nerdctl " + version)
			if err := fetch(ctx, strings.TrimSuffix(setting, "/"), path); err != nil {
				return nil, fmt.Errorf("cannot fetch nerdctl: %w; try again, or set containerEngine.nerdctl to a copy of the program", err)
			}
		}
	}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		program, err = readLimited(file)
	}
	if err == nil && !bytes.HasPrefix(program, []byte("\x7fELF")) {
		err = fmt.Errorf("%s is not a Linux program", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set containerEngine.nerdctl to nerdctl itself, unpacked", err)
	}
	return program, nil
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxSize)+1))
	if config.Size(len(data)) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %s", maxSize)
	}
	return data, err
}

func fetch(ctx context.Context, release, to string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	sums, err := get(ctx, release+"/SHA256SUMS")
	if err != nil {
		return err
	}
	packed, err := get(ctx, release+"/"+archive)
	if err != nil {
		return err
	}
	if !strings.Contains("\n"+string(sums)+"\n", fmt.Sprintf("\n%x  %s\n", sha256.Sum256(packed), archive)) {
		return fmt.Errorf("%s does not have the checksum that %s/SHA256SUMS gives", archive, release)
	}
	program, err := unpack(packed)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o700)
	}
	if err != nil {
		return err
	}
	return store.WriteFile(to, program)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return readLimited(response.Body)
}

func unpack(packed []byte) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New(archive + " holds no nerdctl")
		} else if err != nil {
			return nil, err
		}
		if filepath.Clean(header.Name) == "nerdctl" {
			return readLimited(files)
		}
	}
}
