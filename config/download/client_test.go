package download

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"

	"example.com/rd/config"
)

func TestChecksumLists(t *testing.T) {
	short, long := digest.SHA256.FromString(content), digest.SHA512.FromString(content)
	other := digest.FromString("other").Encoded()
	for _, c := range []struct {
		list, name string
		want       digest.Digest
	}{
		{other + "  a.tgz.sig\n" + short.Encoded() + "  a.tgz\n", "a.tgz", short},
		{"# comment\n\n" + long.Encoded() + "  a.tgz", "a.tgz", long},
		{strings.ToUpper(short.Encoded()) + " *./a b.qcow2\r\n", "a b.qcow2", short},
		{short.Encoded(), "", short},
		{"\n " + short.Encoded() + "\t/any/name\n", "", short},
		{other + "  other\n", "a.tgz", ""},
		{"1234  a.tgz\n", "a.tgz", ""},
		{"<html>Sign in</html>", "", ""},
	} {
		_, f := newSite(t, serve(c.list))
		sum, err := Client{}.Checksum(t.Context(), f.URL, c.name)
		assert.Equal(t, sum, c.want, c.list)
		assert.Equal(t, errors.Is(err, ErrNotListed), c.want == "", c.list)
	}
}

func TestOnlyA404IsNotFound(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusServiceUnavailable} {
		_, f := newSite(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
		err := Client{}.Fetch(t.Context(), f)
		assert.ErrorContains(t, err, http.StatusText(code))
		assert.Equal(t, errors.Is(err, ErrNotFound), code == http.StatusNotFound)
	}
}

func TestAServerCannotRedirectToALocalFile(t *testing.T) {
	dir := t.TempDir()
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o600))
	text, err := Client{Dir: dir}.Text(t.Context(), "file:///file")
	assert.NilError(t, err)
	assert.Equal(t, text, content)

	_, f := newSite(t, http.RedirectHandler("file:///"+filepath.ToSlash(dir)+"/file", http.StatusFound).ServeHTTP)
	assert.ErrorContains(t, Client{}.Fetch(t.Context(), f), "unsupported protocol scheme")
}

func TestCACertificatesOfTheSettingsAreTrusted(t *testing.T) {
	server := httptest.NewTLSServer(serve(content))
	defer server.Close()
	_, err := Client{}.Text(t.Context(), server.URL)
	assert.ErrorContains(t, err, "certificate")

	file := filepath.Join(t.TempDir(), "ca.pem")
	client := Client{Network: config.Network{CACertificates: []string{file}}}
	_, err = client.Text(t.Context(), server.URL)
	assert.ErrorContains(t, err, "network.caCertificates")

	assert.NilError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	text, err := client.Text(t.Context(), server.URL)
	assert.NilError(t, err)
	assert.Equal(t, text, content)
}

func TestWhichProxyIsChosen(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://environment.test:1")
	t.Setenv("NO_PROXY", "skipped.test")
	for _, c := range []struct{ proxy, host, want string }{
		{config.Auto, "files.test", "environment.test:1"},
		{config.Auto, "skipped.test", ""},
		{config.Auto, "a.corp.test", ""},
		{config.None, "files.test", ""},
		{"http://setting.test:2", "files.test", "setting.test:2"},
		{"http://setting.test:2", "skipped.test", "setting.test:2"},
		{"http://setting.test:2", "a.corp.test", ""},
	} {
		transport, err := Client{Network: config.Network{Proxy: c.proxy, NoProxy: []string{".corp.test"}}}.transport()
		assert.NilError(t, err)
		var chosen string
		if choose := transport.(*http.Transport).Proxy; choose != nil {
			if proxy, _ := choose(httptest.NewRequest(http.MethodGet, "https://"+c.host, nil)); proxy != nil {
				chosen = proxy.Host
			}
		}
		assert.Equal(t, chosen, c.want, "%+v", c)
	}
}

func TestAProxyOnThisHostIsReachedAndItsPasswordIsNeverShown(t *testing.T) {
	proxy, _ := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:secret")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
		fmt.Fprint(w, r.URL)
	})
	through := func(userAndHost, address string) (string, error) {
		setting := strings.Replace(proxy.URL, "127.0.0.1", userAndHost, 1)
		return Client{Network: config.Network{Proxy: setting}}.Text(t.Context(), address)
	}
	for _, host := range []string{"127.0.0.1", "host.docker.internal", config.HostAddress} {
		text, err := through("me:secret@"+host, "http://files.test/a")
		assert.NilError(t, err)
		assert.Equal(t, text, "http://files.test/a")
	}
	for range 2 {
		for _, address := range []string{"http://files.test/a", "https://files.test/a"} {
			for _, user := range []string{"you:secret", "me:secret%zz"} {
				_, err := through(user+"@127.0.0.1", address)
				assert.Assert(t, err != nil && !strings.Contains(err.Error(), "secret"), "%v", err)
			}
		}
		proxy.Close()
	}
}
