package image

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestADownloadIsVerifiedAndKeptUntilItChanges(t *testing.T) {
	site, folder := t.TempDir(), filepath.Join(t.TempDir(), "download")
	var gets atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.Path == "/a b.qcow2" {
			gets.Add(1)
		}
		http.FileServer(http.Dir(site)).ServeHTTP(w, r)
	}))
	defer server.Close()
	publish := func(name, content string) {
		assert.NilError(t, os.WriteFile(filepath.Join(site, name), []byte(content), 0o644))
	}
	fetched := func() string {
		file, err := fetch(t.Context(), server.URL+"/a%20b.qcow2", folder, func(string) {})
		if err != nil {
			return err.Error()
		}
		content, err := os.ReadFile(file)
		assert.NilError(t, err)
		return string(content)
	}

	publish("a b.qcow2", "first")
	assert.Assert(t, cmp.Contains(fetched(), "cannot be verified"))
	publish("SHA512SUMS", fmt.Sprintf("%x  other\n", sha512.Sum512(nil)))
	publish("SHA256SUMS", fmt.Sprintf("%X *./a b.qcow2\r\n", sha256.Sum256([]byte("first"))))
	assert.Equal(t, fetched(), "first")
	assert.Equal(t, fetched(), "first")
	assert.Equal(t, gets.Load(), int32(1))

	assert.NilError(t, os.WriteFile(filepath.Join(folder, "image"), []byte("rotten"), 0o644))
	assert.Equal(t, fetched(), "first")

	publish("SHA512SUMS", fmt.Sprintf("%x  a b.qcow2\n", sha512.Sum512([]byte("second"))))
	assert.Assert(t, cmp.Contains(fetched(), "expected digest"))
	assert.Equal(t, int64(sizeOfFilesIn(folder)), int64(0))
	publish("a b.qcow2", "second")
	assert.Equal(t, fetched(), "second")
}

func TestADownloadPastTheLimitIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/huge" {
			fmt.Fprintf(w, "%x  huge\n", sha512.Sum512(nil))
			return
		}
		if w.Header().Set("Content-Length", strconv.FormatInt(int64(maxDownload)+1, 10)); r.Method == http.MethodGet {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	_, err := fetch(t.Context(), server.URL+"/huge", t.TempDir(), func(string) {})
	assert.ErrorContains(t, err, "larger than the limit of 16GiB")
}

func TestAServerInTroubleIsNotTakenForOneWithoutChecksums(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer server.Close()
	_, err := fetch(t.Context(), server.URL+"/image", t.TempDir(), func(string) {})
	assert.ErrorContains(t, err, "Service Unavailable")
}
