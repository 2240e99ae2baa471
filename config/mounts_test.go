package config

import (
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
		"[[mounts]]\npath = 'src'":                             "f:2:8: mounts.path = 'src' is not an absolute path",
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
