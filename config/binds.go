package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/rd/config/paths"
)

// Binder decides what a container gets when it binds a path of the host.
type Binder struct {
	Paths    paths.Paths
	Shares   Shares
	SSHAgent string
	// Test is the guest's test(1), as root.
	Test func(question FileTest, path string) bool
}

// FileTest is an option of test(1).
type FileTest string

// The questions that a Binder asks. The stand-in for a share that is absent exists, but is not writable.
const (
	Exists     FileTest = "-e"
	IsWritable FileTest = "-w"
)

// Source returns the guest's path to bind, or an error where the container would find an empty folder.
func (b Binder) Source(written string) (string, error) {
	if !filepath.IsAbs(written) {
		return written, nil // the name of a volume
	}
	path := filepath.Clean(written)
	target := paths.Resolved(path)
	agent := SSHAgentSocket(b.Paths, b.SSHAgent)
	switch {
	case path == "/var/run/docker.sock" || path == GuestDockerSocket:
		return written, nil
	case target == paths.Resolved(b.Paths.DockerSocket()):
		return GuestDockerSocket, nil
	case agent != "" && (path == GuestSSHAgent || target == paths.Resolved(agent)):
		return GuestSSHAgent, nil
	case path == GuestSSHAgent || path == SSHAgentSocket(b.Paths, Auto):
		return "", errors.New("containers are not offered the host's SSH agent; run `rd set network.sshAgent=auto`, or give its socket's path there")
	}

	if shared, found := b.Shares.Find(path); found && !isGuests(path) {
		if shared == path {
			return written, nil
		}
		return shared, nil
	}
	info, err := os.Stat(path)
	switch onHost := err == nil; {
	case isGuests(path) && (!onHost || b.Test(Exists, path)):
		return written, nil
	case isGuests(path) || onHost && isGuests(target):
		return "", fmt.Errorf("%s is not in the guest, and its folder cannot be shared; copy it to a shared one", path)
	case !onHost && path != GuestHome && !b.Shares.Hold(path) && b.Test(IsWritable, path):
		return written, nil
	case !onHost && Within(GuestHome, path):
		return "", errors.New("the current folder is not shared with the guest; " + howToShare("~/THE/FOLDER"))
	case onHost && !info.IsDir():
		target = filepath.Dir(target)
	}
	return "", fmt.Errorf("%s is not shared with the guest; %s", path, howToShare(target))
}

func howToShare(folder string) string {
	return fmt.Sprintf("add a [[mounts]] table with path = %s to rd.toml (`rd config edit`). Once there is one, your home needs its own, with path = \"~\"", quote(folder))
}
