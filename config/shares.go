package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// guestsFolders can be neither covered by a share nor hold one.
var guestsFolders = strings.Fields(`/bin /boot /dev /etc /lib /lib64 /proc /sbin /sys
	/usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/bin /usr/sbin /usr/share /var/log /var/run
	/run/containerd /run/docker /run/docker.sock /run/host-services /run/rd /run/systemd
	/var/lib/containerd /var/lib/docker /var/lib/rd`)

// Within reports whether a clean, absolute path is a folder or lies in it.
func Within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// isGuests reports whether a path means the guest's own files, so that it cannot be shared.
func isGuests(path string) bool {
	return path == filepath.Dir(GuestHome) ||
		slices.ContainsFunc(guestsFolders, func(own string) bool { return Within(own, path) || Within(path, own) })
}

// Shares are the mounts that a guest has: whole paths, outer folders first.
type Shares []Mount

// Shares leaves out, with a warning, each folder that cannot be shared now. An unplugged disk must not stop a boot.
func (m Mounts) Shares(paths Paths) (shares Shares, warnings []string) {
	for _, each := range m {
		path := filepath.Clean(paths.Expand(each.Path))
		if problem := unshareable(path); problem != "" {
			warnings = append(warnings, fmt.Sprintf("%s is not shared, as it %s; mend that and run `rd restart`, or take it out of [[mounts]]", path, problem))
		} else if i := slices.IndexFunc(shares, func(s Mount) bool { return s.Path == path }); i >= 0 {
			shares[i].Writable = shares[i].Writable && each.Writable
		} else {
			shares = append(shares, Mount{Path: path, Writable: each.Writable})
		}
	}
	slices.SortFunc(shares, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return shares, warnings
}

func unshareable(path string) string {
	if isGuests(path) {
		return "would hide the guest's own files"
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "is not a folder"
	}
	folder, err := os.Open(path)
	if err != nil {
		return "cannot be read"
	}
	folder.Close()
	return ""
}

// Hold reports whether a path of the guest is on a share.
func (s Shares) Hold(path string) bool {
	return slices.ContainsFunc(s, func(share Mount) bool { return Within(share.Path, path) })
}

// Find returns the guest's path for one of the host. It follows links, as the guest cannot follow those that leave a share.
func (s Shares) Find(path string) (string, bool) {
	target := resolved(path)
	if s.Hold(path) && s.Hold(target) {
		return path, true
	}
	for _, share := range slices.Backward(s) {
		if root := resolved(share.Path); Within(root, target) {
			return filepath.Join(share.Path, strings.TrimPrefix(target, root)), true
		}
	}
	return "", false
}
