package testcontainers

import (
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config/paths"
)

func fileWith(t *testing.T, text string) (File, func() string) {
	t.Helper()
	f := File{paths.Paths{Home: t.TempDir(), Sockets: "/run/a"}}
	assert.NilError(t, os.WriteFile(f.Path(), []byte(text), 0o644))
	return f, func() string {
		data, err := os.ReadFile(f.Path())
		assert.NilError(t, err)
		return string(data)
	}
}

func TestDisableRestoresEveryByte(t *testing.T) {
	const usual = "# caf\xe9\ndocker.host = tcp\\://old:2376\n  tc.host:tcp://other\ndocker.tls.verify 1\ndocker.hostname=kept\nryuk.container.privileged=true"
	for _, text := range []string{"", usual, usual + "\n", strings.ReplaceAll(usual, "\n", "\r\n"), strings.ReplaceAll(usual, "\n", "\r")} {
		f, read := fileWith(t, text)
		other := File{paths.Paths{Home: f.Paths.Home, Sockets: "/run/b"}}
		assert.Assert(t, !f.Enabled())
		for _, instance := range []File{other, f, f} {
			assert.NilError(t, instance.Enable(t.Context()))
			assert.Assert(t, instance.Enabled())
		}
		assert.Equal(t, strings.Count(read(), "unix://"), 1)
		assert.Assert(t, !strings.Contains(read(), replacedPrefix+"docker.hostname"))
		assert.NilError(t, other.Disable(t.Context()))
		assert.Assert(t, f.Enabled() && !other.Enabled())
		assert.NilError(t, f.Disable(t.Context()))
		assert.Equal(t, read(), text)
	}
}

func TestAFileThatJavaHasWrittenAgainCanBeDisabled(t *testing.T) {
	f, read := fileWith(t, "#Modified by Testcontainers\ndocker.host=unix\\:///run/a/docker.sock\n")
	assert.Assert(t, !f.Enabled())
	assert.NilError(t, f.Disable(t.Context()))
	assert.Equal(t, read(), "#Modified by Testcontainers\n")
}

func TestAByteOrderMarkHidesNoKeyAndUTF16IsRefused(t *testing.T) {
	f, read := fileWith(t, "\ufefftc.host=tcp://other\n")
	assert.NilError(t, f.Enable(t.Context()))
	assert.Assert(t, strings.HasSuffix(read(), replacedPrefix+"tc.host=tcp://other\n"))

	f, _ = fileWith(t, "\xff\xfea\x00=\x00b\x00")
	assert.ErrorContains(t, f.Enable(t.Context()), "save it as UTF-8")
}
