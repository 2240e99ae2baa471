package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

var (
	exact, open = config.Version{Minor: 34, Patch: 3}, config.Version{Minor: 34, Patch: config.AnyPatch}
	programs    = "release/v1.34.3/bin/linux/" + runtime.GOARCH + "/"
)

func site(t *testing.T) fstest.MapFS {
	files := fstest.MapFS{"release/stable-1.34.txt": {Data: []byte("v1.34.3")}}
	add := func(path string, data []byte, afterSum string) {
		files[path] = &fstest.MapFile{Data: data}
		files[path+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x%s", sha256.Sum256(data), afterSum)}
	}
	for _, program := range Programs {
		add(programs+program, []byte(program), "")
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	packer := tar.NewWriter(zipper)
	assert.NilError(t, errors.Join(packer.AddFS(fstest.MapFS{coreDNS: {Data: []byte("unpacked")}}), packer.Close(), zipper.Close()))
	add("dns.tgz", packed.Bytes(), "  dns.tgz\n")
	return files
}

func fetched(t *testing.T, s Source, program string) (string, error) {
	v, err := s.Resolve(t.Context(), open)
	assert.NilError(t, err)
	assert.Equal(t, v, exact)
	folder, err := s.Fetch(t.Context(), v, func(string) {})
	data, _ := os.ReadFile(filepath.Join(folder, program))
	return string(data), err
}

func TestTheUpstreamReleaseIsVerifiedAndFetchedOnce(t *testing.T) {
	files := site(t)
	server := httptest.NewServer(http.FileServerFS(files))
	defer server.Close()
	s := From(paths.Paths{Cache: t.TempDir()}, server.URL+"/release/", config.Network{})
	s.dnsArchive = server.URL + "/dns.tgz"

	for _, unknown := range []config.Version{{Minor: 34, Patch: 9}, {Minor: 33, Patch: config.AnyPatch}} {
		_, err := s.Resolve(t.Context(), unknown)
		assert.ErrorIs(t, err, ErrUnknown)
	}
	files[programs+"kubelet"].Data = []byte("tampered")
	_, err := fetched(t, s, "kubelet")
	assert.ErrorContains(t, err, "kubelet: it does not have the checksum")

	files[programs+"kubelet"].Data = []byte("kubelet")
	for range 2 {
		dns, err := fetched(t, s, coreDNS)
		assert.NilError(t, err)
		assert.Equal(t, dns, "unpacked")
		server.Close()
	}
	_, err = s.Resolve(t.Context(), config.Version{Minor: 35})
	assert.Assert(t, err != nil && !errors.Is(err, ErrUnknown), "a server that cannot be reached says nothing about the version")
}

func TestABundleMayHaveAnyName(t *testing.T) {
	home := filepath.Join(t.TempDir(), "100% a #bundle?")
	assert.NilError(t, os.CopyFS(home, site(t)))
	dns, err := fetched(t, From(paths.Paths{Cache: t.TempDir(), Home: home}, "~/release", config.Network{}), coreDNS)
	assert.NilError(t, err)
	assert.Equal(t, dns, coreDNS)
}
