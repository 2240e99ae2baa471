// Package hosttool finds the host programs that rd needs, and says how to install those that are missing.
package hosttool

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Tool is a program, with its package on Debian, on Fedora and in Homebrew.
type Tool struct{ name, deb, rpm, brew string }

// The programs that rd runs.
var (
	QEMUForAMD64 = Tool{"qemu-system-x86_64", "qemu-system-x86", "qemu-system-x86-core", "qemu"}
	QEMUForARM64 = Tool{"qemu-system-aarch64", "qemu-system-arm", "qemu-system-aarch64-core", "qemu"}
	SSH          = Tool{"ssh", "openssh-client", "openssh-clients", "openssh"}
	Mke2fs       = Tool{"mke2fs", "e2fsprogs", "e2fsprogs", "e2fsprogs"}
	Mmdebstrap   = Tool{name: "mmdebstrap", deb: "mmdebstrap debian-archive-keyring", rpm: "mmdebstrap"}
	Unshare      = Tool{name: "unshare", deb: "util-linux", rpm: "util-linux"}
	NewUIDMap    = Tool{name: "newuidmap", deb: "uidmap", rpm: "shadow-utils"}
)

// SystemDirs hold mke2fs, and are often not in an ordinary user's PATH.
var SystemDirs = []string{"/usr/sbin", "/sbin", "/opt/homebrew/opt/e2fsprogs/sbin", "/usr/local/opt/e2fsprogs/sbin"}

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

// Require returns an error that names each of the tools that is missing.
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
	install, packageOf := "sudo apt-get install", func(t Tool) string { return t.deb }
	if runtime.GOOS == "darwin" {
		install, packageOf = "brew install", func(t Tool) string { return t.brew }
	} else if _, err := exec.LookPath("dnf"); err == nil {
		install, packageOf = "sudo dnf install", func(t Tool) string { return t.rpm }
	}
	var names, packages []string
	for _, t := range tools {
		names, packages = append(names, t.name), append(packages, packageOf(t))
	}
	return fmt.Errorf("cannot find %s on this host; run `%s %s`", strings.Join(names, ", "), install, strings.Join(packages, " "))
}
