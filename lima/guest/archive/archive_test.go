package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"gotest.tools/v3/assert"
)

func TestEntriesArriveInOrderWithTheirModes(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	assert.NilError(t, os.WriteFile(program, []byte("code"), 0o600))
	stream := Stream(Bytes("keys/a", 0o600, []byte("secret")), File("kubelet", 0o755, program), Tree(fstest.MapFS{"etc/b": {Data: []byte("text"), Mode: 0o644}}))
	defer stream.Close()

	var got []string
	for r := tar.NewReader(stream); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		assert.NilError(t, err)
		content, err := io.ReadAll(r)
		assert.NilError(t, err)
		got = append(got, fmt.Sprintf("%s %o %s", header.Name, header.Mode, content))
	}
	assert.DeepEqual(t, got, []string{"keys/a 600 secret", "kubelet 755 code", "etc/ 555 ", "etc/b 644 text"})
}

func TestAMissingFileFailsTheRead(t *testing.T) {
	stream := Stream(File("a", 0o644, filepath.Join(t.TempDir(), "missing")))
	defer stream.Close()
	_, err := io.ReadAll(stream)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
