package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"example.com/rd/config"
	"example.com/rd/lima/guest/archive"
	"example.com/rd/messages"
)

// exitInvalidSettings is the exit status with which the guest's configure script rejects the settings.
const exitInvalidSettings = 3

// hashFile is where the guest keeps the hash of its setup.
const hashFile = "/run/rd/engine-stamp"

// The files that dockerd reads only as it starts.
const (
	daemonFile         = "daemon.json"
	caCertificatesFile = "authorities.pem"
)

// setup is the engine's settings, as files for the guest.
type setup struct {
	engine config.EngineName
	files  map[string][]byte
	// unchecked says that the files include the user's own options, which only dockerd can validate.
	unchecked bool
	// restartHash differs whenever dockerd must restart.
	restartHash string
	warnings    []string
}

// invalidSettings is an error that another attempt will not fix.
type invalidSettings struct{ error }

func (s setup) hash(names ...string) string {
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintf(sum, "%q %q", name, s.files[name])
	}
	return fmt.Sprintf("%s-%.8x", s.engine, sum.Sum(nil))
}

// fullHash differs whenever the setups do.
func (s setup) fullHash() string { return s.hash(slices.Sorted(maps.Keys(s.files))...) }

// apply returns once the engine has been asked to run with the setup. An engine that already does is not restarted.
func (s setup) apply(ctx context.Context, guest messages.Guest) error {
	var entries []archive.Entry
	for name, data := range s.files {
		mode := fs.FileMode(0o600)
		if name == caCertificatesFile {
			mode = 0o644 // The guest's clients trust them too.
		}
		entries = append(entries, archive.Bytes("engine.next/"+name, mode, data))
	}
	files := archive.Stream(entries...)
	defer files.Close()
	args := []string{"sudo", config.GuestPrograms + "configure", string(s.engine), s.fullHash(), s.restartHash}
	if s.unchecked {
		args = append(args, "check")
	}
	_, err := guest.Feed(ctx, files, args...)
	if exit, ok := errors.AsType[*messages.ExitError](err); ok && exit.Status == exitInvalidSettings {
		// A guest without that file counts as broken, and is not saved. If this fails, the stop says so.
		_, _ = guest.Run(ctx, "sudo", "touch", hashFile)
		return invalidSettings{errors.New(exit.Stderr)}
	}
	return err
}
