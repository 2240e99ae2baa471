//go:build unix

package config

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestASaveKeepsLinksAndModes(t *testing.T) {
	for name, link := range map[string]func(string, string) error{"symbolic": os.Symlink, "hard": os.Link} {
		dotfile, path := saved(t, "vm.cpus = 100\n"), filepath.Join(t.TempDir(), "rd.toml")
		assert.NilError(t, os.Chmod(dotfile, 0o664))
		assert.NilError(t, link(dotfile, path))
		for _, cpus := range []string{"3", "200"} {
			assert.NilError(t, update(t, path, "vm.cpus="+cpus))
			assert.Equal(t, content(t, dotfile), "vm.cpus = "+cpus+"\n", name)
		}
		info, err := os.Stat(dotfile)
		assert.NilError(t, err)
		assert.Equal(t, info.Mode().Perm(), os.FileMode(0o664), name)
		beside, err := os.ReadDir(filepath.Dir(dotfile))
		assert.NilError(t, err)
		assert.Assert(t, cmp.Len(beside, 1), name)
	}
}

func TestASaveKeepsTheGroup(t *testing.T) {
	groups, err := os.Getgroups()
	assert.NilError(t, err)
	if groups = append(groups, os.Getegid()); os.Geteuid() == 0 {
		groups = append(groups, 54321)
	}
	for _, group := range groups {
		path := saved(t, "vm.cpus = 2\n")
		assert.NilError(t, os.Chown(path, -1, group))
		assert.NilError(t, update(t, path, "vm.cpus=3"))
		var info unix.Stat_t
		assert.NilError(t, unix.Stat(path, &info))
		assert.Equal(t, int(info.Gid), group)
	}
}
