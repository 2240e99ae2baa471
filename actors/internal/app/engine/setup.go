package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rd/config"
	"example.com/rd/messages"
)

// statusRefused is how the guest's configure script says that the settings will not do.
const statusRefused = 3

// The files that dockerd reads only as it starts.
const (
	daemonFile      = "daemon.json"
	authoritiesFile = "authorities.pem"
)

// setup is the engine's settings, as the guest takes them.
type setup struct {
	engine config.EngineName
	files  map[string][]byte
	// unchecked says that the user's own options are among them, which only dockerd can judge.
	unchecked bool
}

// refused reports settings that waiting will not mend.
type refused struct{ error }

func (s setup) stamp(names ...string) string {
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintf(sum, "%q %q", name, s.files[name])
	}
	return fmt.Sprintf("%s-%.8x", s.engine, sum.Sum(nil))
}

// wholeStamp differs whenever the setups do.
func (s setup) wholeStamp() string { return s.stamp(slices.Sorted(maps.Keys(s.files))...) }

// stampIn spares a guest that has just been resumed the script, which takes half a second to start under emulation.
// It takes no lock, so it is not for a guest that may be applying an earlier setup.
func stampIn(ctx context.Context, guest messages.Guest) string {
	stamp, _ := guest.Run(ctx, "cat", "/run/rd/engine-stamp") // a guest that has booted has none
	return strings.TrimSpace(stamp)
}

// apply returns once the engine has been asked to run with the setup. It costs nothing if it does already.
func (s setup) apply(ctx context.Context, guest messages.Guest) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	var err error
	for name, data := range s.files {
		header := tar.Header{Name: "engine.next/" + name, Mode: 0o600, Size: int64(len(data))}
		if name == authoritiesFile {
			header.Mode = 0o644 // the guest's clients trust them too
		}
		err = errors.Join(err, w.WriteHeader(&header))
		_, _ = w.Write(data) // a failure shows at the close
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	args := []string{"sudo", config.GuestPrograms + "configure", string(s.engine), s.wholeStamp(), s.stamp(daemonFile, authoritiesFile)}
	if s.unchecked {
		args = append(args, "check")
	}
	_, err = guest.Feed(ctx, &archive, args...)
	if exit, ok := errors.AsType[*messages.ExitError](err); ok && exit.Status == statusRefused {
		return refused{errors.New(exit.Stderr)}
	}
	return err
}
