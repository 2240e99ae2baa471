// Package nerdctl gets the guest its nerdctl, which Debian lacks, and vets its command line.
package nerdctl

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/rd/actors/download"
	"example.com/rd/config"
	"example.com/rd/config/paths"
)

const (
	version = "2.4.2"
	makers  = "https://github.com/containerd/nerdctl/releases/download/v" + version
	archive = "nerdctl-" + version + "-linux-" + runtime.GOARCH + ".tar.gz"
)

// Program returns the program that a value of containerEngine.nerdctl names. A release is fetched once.
func Program(ctx context.Context, paths paths.Paths, setting string, stage func(string)) (program []byte, err error) {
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
		program, err = download.ReadAll(file)
	}
	if err == nil && !bytes.HasPrefix(program, []byte("\x7fELF")) {
		err = fmt.Errorf("%s is not a Linux program", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set containerEngine.nerdctl to nerdctl itself, unpacked", err)
	}
	return program, nil
}

func fetch(ctx context.Context, release, to string) error {
	sums, err := download.Get(ctx, http.DefaultClient, release+"/SHA256SUMS")
	if err != nil {
		return err
	}
	packed, err := download.Get(ctx, http.DefaultClient, release+"/"+archive)
	if err != nil {
		return err
	}
	if !strings.Contains("\n"+string(sums)+"\n", fmt.Sprintf("\n%x  %s\n", sha256.Sum256(packed), archive)) {
		return fmt.Errorf("%s does not have the checksum that %s/SHA256SUMS gives", archive, release)
	}
	program, err := download.Unpack(packed, "nerdctl")
	if err != nil {
		return err
	}
	return download.Keep(to, program)
}
