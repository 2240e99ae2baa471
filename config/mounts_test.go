package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestEverySpellingOfMountsMeansTheSame(t *testing.T) {
	for _, text := range []string{
		"[[mounts]]\npath = '~/a/'\n[vm]\ncpus = 1\n[[Mounts]]\nWritable = false\nPATH = '/b c'",
		"mounts = [{path = '~/a', writable = true}, {path = '/b c/.', writable = 'false'}]",
		"mounts = [\n'~/a', # one\n{ writable = false, path = \"/b c\" },\n]",
	} {
		file, err := Parse("", text)
		assert.NilError(t, err, text)
		assert.DeepEqual(t, file.Settings.Mounts, Mounts{{"~/a", true}, {"/b c", false}})
	}
}

func TestABadSettingOfTheEngineOrItsMountsIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"\n[[mounts]]\nwritable = true":                        "f:2:3: this mount has no path",
		"[[mounts]]\npath = 'src'":                             "f:2:8: mounts.path = 'src' is not a whole path",
		"[[mounts]]\npath = '/usr'":                            "would hide the guest's own files",
		"mounts = ['/']":                                       "would hide the guest's own files",
		"[[mounts]]\npath = '/a'\nreadonly = true":             "f:3:1: unknown key mounts.readonly",
		"[[mounts]]\npath = '/a'\npath = '/b'":                 "f:3:1: this mount has path twice",
		"[[mounts]]\npath = '/a'\n[[mounts]]\npath = '/a/'":    `f:3:3: mounts has "/a" twice`,
		"[mounts]\npath = '/a'":                                "write [[mounts]]",
		"[[mount]]\npath = '/a'":                               "did you mean mounts?",
		"mounts = []\n[[mounts]]\npath = '/a'":                 "already set on line 1",
		"mounts = [" + strings.Repeat("'/a',", 17) + "]":       "limit of 16",
		"network.bindAddress = 'eth0'":                         "is not an IP address",
		"containerEngine.subnets = ['192.168.0.0/16']":         "overlaps the guest's own",
		"containerEngine.insecureRegistries = ['http://r:1']":  "with no scheme",
		"containerEngine.insecureRegistries = ['../r']":        "with no scheme",
		`containerEngine.daemonJSON = '{"data-root": "/tmp"}'`: "which rd depends on",
		"vm.sysctls = \"a.b=1\\nc.d=2\"":                       "a name with its value",
	} {
		_, err := Parse("f", text)
		assert.Check(t, cmp.ErrorContains(err, want), text)
	}
	_, err := Parse("f", "network.proxy = 'ftp://me:secret@proxy'")
	assert.ErrorContains(t, err, "is not a proxy's URL")
	assert.Assert(t, !strings.Contains(err.Error(), "secret"))
}

func TestSetWritesMountsAsTheFileDoes(t *testing.T) {
	const headers = "[[mounts]] # mine\npath = '~'\n\n[vm]\ncpus = 1\n"
	for _, tc := range []struct{ before, pair, after string }{
		{"", "mounts=/a,#b", "[[mounts]]\npath = \"/a,#b\"\nwritable = true\n"},
		{headers, "mounts=['~']", headers},
		{headers, "mounts={path='/a', writable=false}", "# mine\n\n[vm]\ncpus = 1\n\n[[mounts]]\npath = \"/a\"\nwritable = false\n"},
		{headers, "mounts=[]", "mounts = []\n# mine\n\n[vm]\ncpus = 1\n"},
		{headers, "mounts=", "# mine\n\n[vm]\ncpus = 1\n"},
		{"mounts = [{path = '/#'}] # c\r\n", "mounts=/b", "mounts = [{path = \"/b\", writable = true}] # c\r\n"},
	} {
		source, _, err := set(tc.before, tc.pair)
		assert.Check(t, err, tc.pair)
		assert.Check(t, cmp.Equal(string(source.Data), tc.after), tc.pair)
	}
}

func TestWhatABindGets(t *testing.T) {
	root := resolved(t.TempDir())
	for _, dir := range []string{"real/home/src", "other", "work"} {
		assert.NilError(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	for link, target := range map[string]string{"home": "real/home", "real/home/out": root + "/other", "other/in": "../work"} {
		assert.NilError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	paths := Paths{Home: root + "/home", Sockets: root + "/home/run", UsersAgent: root + "/agent"}
	linked := Mounts{{"~/out", true}, {"~", true}, {root + "/usb", true}}.Share(paths)
	assert.DeepEqual(t, linked.Shares, Shares{{root + "/home", true}, {root + "/other", true}})
	assert.DeepEqual(t, linked.Absent, []string{root + "/usb"})
	sharing := Mounts{{root + "/work", false}, {"~", true}, {"~/gone", true}}.Share(paths)
	shares, warnings := sharing.Shares, sharing.Warnings
	assert.Assert(t, cmp.Len(sharing.Absent, 0), "the guest would make that folder on the host")
	assert.DeepEqual(t, shares, Shares{{root + "/home", true}, {root + "/work", false}})
	assert.Assert(t, len(warnings) == 1 && strings.Contains(warnings[0], "gone is not shared"))

	binder := Binder{Paths: paths, Shares: shares, SSHAgent: None, Test: func(_ FileTest, path string) bool { return path == "/dev" || path == "/guest's" }}
	for source, want := range map[string]string{
		"volume": "volume", "/dev/": "/dev/", "/var/log/my-app": "/var/log/my-app", "/guest's": "/guest's", "/var/run/docker.sock": "/var/run/docker.sock",
		root + "/home/new": root + "/home/new", root + "/real/home/src": root + "/home/src", root + "/other/in/x": root + "/work/x",
		paths.DockerSocket(): GuestDockerSocket,
	} {
		got, err := binder.Source(source)
		assert.Check(t, err, source)
		assert.Check(t, cmp.Equal(got, want))
	}
	for source, want := range map[string]string{
		root + "/other": `path = "` + root + `/other"`, root + "/home/out": `path = "` + root + `/other"`, root + "/work/../other": "is not shared",
		root + "/workshop": "is not shared", "/etc/passwd": "copy it", GuestHome + "/data": "the current folder", paths.UsersAgent: "network.sshAgent=auto",
	} {
		_, err := binder.Source(source)
		assert.Check(t, cmp.ErrorContains(err, want), source)
	}
	binder.SSHAgent = Auto
	agent, err := binder.Source(paths.UsersAgent)
	assert.NilError(t, err)
	assert.Equal(t, agent, GuestSSHAgent)
}
