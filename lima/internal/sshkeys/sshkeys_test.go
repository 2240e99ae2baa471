package sshkeys

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"example.com/rd/config/paths"
)

func TestKeysAreKeptWhenIntactAndRepairedWhenNot(t *testing.T) {
	for name, tc := range map[string]struct {
		file   string
		damage func([]byte) []byte
		kept   bool
	}{
		"intact":           {"user", func(b []byte) []byte { return b }, true},
		"public half":      {"user.pub", func(b []byte) []byte { return b[:20] }, true},
		"missing":          {"user", nil, false},
		"empty":            {"guest_host_key", func([]byte) []byte { return []byte{} }, false},
		"half written":     {"user", func(b []byte) []byte { return b[:len(b)/2] }, false},
		"no last newline":  {"guest_host_key", func(b []byte) []byte { return b[:len(b)-1] }, false},
		"one changed byte": {"user", func(b []byte) []byte { b[270] = map[bool]byte{true: 'B', false: 'A'}[b[270] == 'A']; return b }, false},
	} {
		dirs := paths.Paths{LimaHome: filepath.Join(t.TempDir(), "lima"), Short: "/none"}
		before, err := Ensure(dirs)
		assert.NilError(t, err)
		path := filepath.Join(dirs.Keys(), tc.file)
		content, err := os.ReadFile(path)
		assert.NilError(t, err)
		assert.NilError(t, os.Remove(path))
		if tc.damage != nil {
			assert.NilError(t, os.WriteFile(path, tc.damage(content), 0o644))
		}

		after, err := Ensure(dirs)
		assert.NilError(t, err, name)
		assert.Equal(t, after.Fingerprint() == before.Fingerprint(), tc.kept, name)
		public, err := os.ReadFile(dirs.UserKey() + ".pub")
		assert.NilError(t, err)
		assert.DeepEqual(t, public, ssh.MarshalAuthorizedKey(after.user.PublicKey()))
		info, err := os.Stat(path)
		assert.NilError(t, err)
		assert.Equal(t, info.Mode().Perm(), os.FileMode(0o600), name)
	}
}
