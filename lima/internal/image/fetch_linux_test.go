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
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestADownloadIsVerifiedAndKeptUntilItChanges(t *testing.T) {
	site := t.TempDir()
	var gets atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.Path == "/a b.qcow2" {
			gets.Add(1)
		}
		http.FileServer(http.Dir(site)).ServeHTTP(w, r)
	}))
	defer server.Close()
	request := requestFor(t.TempDir(), server.URL+"/a%20b.qcow2")
	cached := filepath.Join(request.downloads(), downloadPrefix+request.sourceHash(), "image")
	publish := func(name, content string) {
		assert.NilError(t, os.WriteFile(filepath.Join(site, name), []byte(content), 0o644))
	}
	fetched := func() string {
		file, err := request.fetch(t.Context(), func(string) {})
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

	assert.NilError(t, os.WriteFile(cached, []byte("damaged"), 0o644))
	assert.Equal(t, fetched(), "first")

	publish("SHA512SUMS", fmt.Sprintf("%x  a b.qcow2\n", sha512.Sum512([]byte("second"))))
	assert.Assert(t, cmp.Contains(fetched(), "does not have the checksum"))
	left, err := filepath.Glob(cached + "*")
	assert.NilError(t, err)
	assert.DeepEqual(t, left, []string{cached + ".lock"})
	publish("a b.qcow2", "second")
	assert.Equal(t, fetched(), "second")
}

func TestADownloadPastTheLimitIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/huge" {
			fmt.Fprintf(w, "%x  huge\n", sha512.Sum512(nil))
			return
		}
		w.Header().Set("Content-Length", strconv.FormatInt(int64(maxDownload)+1, 10))
	}))
	defer server.Close()
	_, err := requestFor(t.TempDir(), server.URL+"/huge").fetch(t.Context(), func(string) {})
	assert.ErrorContains(t, err, "larger than the limit of 16GiB")
}

func TestAFailingServerIsNotTakenForOneWithoutChecksums(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer server.Close()
	_, err := requestFor(t.TempDir(), server.URL+"/image").fetch(t.Context(), func(string) {})
	assert.ErrorContains(t, err, "Service Unavailable")
}

func TestTheDownloadUsesTheProxyInTheSettings(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.String() {
		case "http://" + r.Host + "/SHA256SUMS":
			fmt.Fprintf(w, "%x  image\n", sha256.Sum256([]byte("disk")))
		case "http://" + r.Host + "/image":
			fmt.Fprint(w, "disk")
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer proxy.Close()
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	// A loopback address is never proxied. This one is, and leads to the same server if the proxy is ignored.
	request := requestFor(t.TempDir(), strings.Replace(proxy.URL, "127.0.0.1", "0.0.0.0", 1)+"/image")
	request.Settings.Network.Proxy = proxy.URL
	var last string
	_, err := request.fetch(t.Context(), func(stage string) { last = stage })
	assert.NilError(t, err)
	assert.Assert(t, cmp.Regexp(`^downloading the cloud image: 0 of 0 MiB, .*/s$`, last))
}
