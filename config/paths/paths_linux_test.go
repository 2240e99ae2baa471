package paths

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

type environment map[string]string

func (e environment) locate(t *testing.T, instance string) Paths {
	t.Helper()
	paths, err := Locate(instance, func(name string) string { return e[name] })
	assert.NilError(t, err)
	return paths
}

// These paths hold what users have stored, so they never change.
func TestLayout(t *testing.T) {
	for _, tc := range []struct {
		env      environment
		instance string
		want     string
	}{
		{
			environment{"HOME": "/h", "XDG_DATA_HOME": "relative"}, "",
			"/h/.config/rd/rd.toml /h/.local/share/rd/default/disks/data.img /h/.local/state/rd/logs/default /h/.local/share/rd/default/run/docker.sock /h/.cache/rd",
		},
		{
			environment{"XDG_CONFIG_HOME": "/c", "XDG_DATA_HOME": "/d", "XDG_STATE_HOME": "/s", "XDG_CACHE_HOME": "/x", "RD_INSTANCE": "two"}, "",
			"/c/rd/instances/two/rd.toml /d/rd/two/disks/data.img /s/rd/logs/two /d/rd/two/run/docker.sock /x/rd",
		},
		{
			environment{"RD_HOME": "/r", "RD_CACHE": "/x", "RD_INSTANCE": "two"}, "default",
			"/r/rd.toml /r/data/default/disks/data.img /r/logs/default /r/data/default/run/docker.sock /x",
		},
	} {
		p := tc.env.locate(t, tc.instance)
		assert.Equal(t, strings.Join([]string{p.Config, p.DataDisk(), p.Logs, p.DockerSocket(), p.Cache}, " "), tc.want)
	}
}

func TestSocketsLeaveALongOrOddHome(t *testing.T) {
	deep := filepath.Join(t.TempDir(), strings.Repeat("deep", 30))
	assert.NilError(t, os.Mkdir(deep, 0o700))
	link := filepath.Join(t.TempDir(), "l")
	assert.NilError(t, os.Symlink(deep, link))

	shorts := map[string]bool{}
	for _, home := range []string{deep, link, "/with space", "/a,b", "/é", "/100%"} {
		p := environment{"HOME": home}.locate(t, "")
		assert.Assert(t, p.inShort(p.Sockets) && p.inShort(p.LimaHome), home)
		assert.Assert(t, canHoldSockets(p.Sockets) && canHoldSockets(p.LimaInstance()), home)
		assert.Assert(t, strings.HasPrefix(p.DataDisk(), home), home)
		shorts[p.Short] = true
	}
	assert.Equal(t, len(shorts), 5, "only the link and its target share a folder")
}

func TestAShortFolderThatOthersCanEnterIsRefused(t *testing.T) {
	p := Paths{Short: filepath.Join(t.TempDir(), "short")}
	p.Sockets = filepath.Join(p.Short, "run")
	assert.NilError(t, p.MakePrivate(p.Sockets))
	assert.NilError(t, os.Chmod(p.Short, 0o777))
	assert.ErrorContains(t, p.MakePrivate(p.Sockets), "not a private folder")
}

func TestBadNamesAndAMissingHome(t *testing.T) {
	for _, name := range []string{"../x", "a b", "-a", "A", strings.Repeat("a", 33)} {
		_, err := Locate(name, os.Getenv)
		assert.ErrorIs(t, err, ErrInstanceName)
	}
	_, err := Locate("", func(string) string { return "" })
	assert.ErrorContains(t, err, "HOME is not set")
}
