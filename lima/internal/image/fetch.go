package image

import (
	"bufio"
	"cmp"
	"context"
	_ "crypto/sha512" // for digest
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/lima-vm/lima/v2/pkg/downloader"
	"github.com/lima-vm/lima/v2/pkg/httpclientutil"
	"github.com/opencontainers/go-digest"

	"example.com/rd/config"
)

const (
	maxDownload = 16 * config.GiB
	// maxSilence is how long a server may send nothing.
	maxSilence = time.Minute
)

func init() { downloader.HideProgress = true }

// fetch returns the file in a folder of its own that holds what a URL has now, as the checksum beside that tells.
func fetch(ctx context.Context, address, folder string, stage func(string)) (string, error) {
	stage("checking the cloud image")
	sum, err := publishedSum(ctx, address)
	if err != nil {
		return "", err
	}
	file := filepath.Join(folder, "image")
	if matches(file, sum) {
		return file, nil
	}
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o755)); err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	followed := make(chan struct{})
	go func() {
		defer close(followed)
		cancel(follow(ctx, folder, announcedSize(ctx, address), stage))
	}()
	if _, err = downloader.Download(ctx, file, address, downloader.WithExpectedDigest(sum)); err != nil {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("%w; try again, as a mirror may be in the middle of an update", err))
		err = fmt.Errorf("downloading %s: %w", address, err)
	}
	cancel(nil)
	<-followed
	return file, err
}

// publishedSum reads the lists that sha512sum and sha256sum write.
func publishedSum(ctx context.Context, address string) (digest.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	image, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	for _, algorithm := range []digest.Algorithm{digest.SHA512, digest.SHA256} {
		list := image.ResolveReference(&url.URL{Path: strings.ToUpper(algorithm.String()) + "SUMS"})
		response, err := httpclientutil.Get(ctx, http.DefaultClient, list.String())
		if isAbsent(err) {
			continue
		} else if err != nil {
			return "", fmt.Errorf("fetching the cloud image's checksum: %w; behind a proxy set HTTPS_PROXY, "+
				"or download the image yourself and set vm.image to its path", err)
		}
		sum := digest.NewDigestFromEncoded(algorithm, listedSum(response.Body, path.Base(image.Path)))
		if response.Body.Close(); sum.Validate() == nil {
			return sum, nil
		}
	}
	return "", fmt.Errorf("no SHA512SUMS or SHA256SUMS beside %s lists it, so it cannot be verified; "+
		"check the URL, or download the image yourself and set vm.image to its path", address)
}

// isAbsent allows for object stores, which forbid what they do not have.
func isAbsent(err error) bool {
	status, answered := errors.AsType[*httpclientutil.HTTPStatusError](err)
	return answered && (status.StatusCode == http.StatusNotFound || status.StatusCode == http.StatusForbidden)
}

func listedSum(list io.Reader, name string) string {
	for lines := bufio.NewScanner(io.LimitReader(list, int64(config.MiB))); lines.Scan(); {
		sum, listed, _ := strings.Cut(lines.Text(), " ")
		if strings.TrimPrefix(strings.TrimLeft(listed, " *"), "./") == name {
			return strings.ToLower(sum)
		}
	}
	return ""
}

func matches(path string, sum digest.Digest) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found, err := sum.Algorithm().FromReader(file)
	return err == nil && found == sum
}

// announcedSize is not positive if the server does not say.
func announcedSize(ctx context.Context, address string) config.Size {
	ctx, cancel := context.WithTimeout(ctx, maxSilence/6)
	defer cancel()
	response, err := httpclientutil.Head(ctx, http.DefaultClient, address)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return config.Size(response.ContentLength)
}

// follow shows a download's progress until ctx ends or it passes a limit. It watches the
// folder, as Lima's downloader has no limits and shows progress only on its own terminal.
func follow(ctx context.Context, folder string, total config.Size, stage func(string)) error {
	const tick, step = time.Second / 4, 16 * config.MiB
	var size config.Size
	for silence := time.Duration(0); ; silence += tick {
		if now := sizeOfFilesIn(folder); now > size {
			size, silence = now, 0
		}
		switch {
		case max(size, total) > maxDownload:
			return fmt.Errorf("it is larger than the limit of %s", maxDownload)
		case silence > maxSilence:
			return fmt.Errorf("the server was silent for %s", config.FormatDuration(maxSilence))
		case total > 0:
			stage(fmt.Sprintf("downloading the cloud image: %d of %d MiB", size/step*step/config.MiB, total/config.MiB))
		default:
			stage(fmt.Sprintf("downloading the cloud image: %d MiB", size/step*step/config.MiB))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tick):
		}
	}
}

func sizeOfFilesIn(folder string) (size config.Size) {
	entries, _ := os.ReadDir(folder) // the download then fails by itself
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += config.Size(info.Size())
		}
	}
	return size
}
