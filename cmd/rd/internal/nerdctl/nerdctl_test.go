package nerdctl

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"gotest.tools/v3/assert"

	"example.com/rd/config/download"
	"example.com/rd/config/paths"
)

func TestAReleaseIsVerifiedAndFetchedOnce(t *testing.T) {
	const program = "\x7fELF and so on"
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	packer := tar.NewWriter(zipper)
	assert.NilError(t, packer.AddFS(fstest.MapFS{"containerd-rootless.sh": {}, "nerdctl": {Data: []byte(program)}}))
	assert.NilError(t, packer.Close())
	assert.NilError(t, zipper.Close())
	sums := fmt.Appendf(nil, "%x  other\n%x  %s\n", sha256.Sum256(nil), sha256.Sum256(packed.Bytes()), archive)
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good/" + archive: {Data: packed.Bytes()}, "good/SHA256SUMS": {Data: sums},
		"bad/" + archive: {}, "bad/SHA256SUMS": {Data: sums},
	}))
	defer server.Close()
	client := download.Client{Paths: paths.Paths{Cache: t.TempDir()}}
	var stage string
	get := func(release string) (string, error) {
		data, err := Program(t.Context(), client, server.URL+release, func(s string) { stage = s })
		return string(data), err
	}

	_, err := get("/bad")
	assert.ErrorContains(t, err, "does not have the checksum")
	_, err = get("/none")
	assert.ErrorContains(t, err, "404")
	for range 2 {
		got, err := get("/good/")
		assert.NilError(t, err)
		assert.Equal(t, got, program)
		server.Close()
	}
	assert.Assert(t, strings.HasPrefix(stage, "fetching nerdctl "+version+": 0 of 0 MiB, "), stage)
}

func TestMapBinds(t *testing.T) {
	const line = "-n x run -v /HOST:/a -itv /HOST:/a:ro --volume=/HOST:/a -v /a -v name:/a -e P=/a:/a --mount type=bind,src=/HOST,dst=/a --mount=source=/HOST image /a:/a"
	mapped, err := MapBinds(strings.Fields(strings.Replace(line, "/HOST", "../HOST", 1)), "/here", func(path string) (string, error) { return "/guest" + path, nil })
	assert.NilError(t, err)
	assert.Equal(t, strings.Join(mapped, " "), strings.ReplaceAll(line, "/HOST", "/guest/HOST"))
}
