// Package hosttool finds the host programs that rd needs, and says how to install those that are missing.
package hosttool

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Tool is a program, with its package on Debian and on Fedora.
type Tool struct{ name, deb, rpm string }

// The programs that rd runs.
var (
	QEMU       = Tool{"qemu-system-x86_64", "qemu-system-x86", "qemu-system-x86-core"}
	SSH        = Tool{"ssh", "openssh-client", "openssh-clients"}
	Mke2fs     = Tool{"mke2fs", "e2fsprogs", "e2fsprogs"}
	Mmdebstrap = Tool{"mmdebstrap", "mmdebstrap debian-archive-keyring", "mmdebstrap"}
	Unshare    = Tool{"unshare", "util-linux", "util-linux"}
	NewUIDMap  = Tool{"newuidmap", "uidmap", "shadow-utils"}
)

// SystemDirs hold mke2fs, and are often not in an ordinary user's PATH.
var SystemDirs = []string{"/usr/sbin", "/sbin"}

// Path returns where the program is.
func (t Tool) Path() (string, error) {
	if path, err := exec.LookPath(t.name); err == nil {
		return path, nil
	}
	for _, dir := range SystemDirs {
		if path, err := exec.LookPath(filepath.Join(dir, t.name)); err == nil {
			return path, nil
		}
	}
	return "", missing([]Tool{t})
}

// Require names every one of the tools that is missing.
func Require(tools ...Tool) error {
	absent := slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool {
		_, err := t.Path()
		return err == nil
	})
	if len(absent) == 0 {
		return nil
	}
	return missing(absent)
}

func missing(tools []Tool) error {
	_, noDNF := exec.LookPath("dnf")
	var names, packages []string
	install := "apt-get install"
	for _, t := range tools {
		names = append(names, t.name)
		if noDNF == nil {
			install, packages = "dnf install", append(packages, t.rpm)
		} else {
			packages = append(packages, t.deb)
		}
	}
	return fmt.Errorf("cannot find %s on this host; run `sudo %s %s`", strings.Join(names, ", "), install, strings.Join(packages, " "))
}
