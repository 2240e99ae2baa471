package engine

import (
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func setUpWith(t *testing.T, text, home string, env map[string]string) (setup, error) {
	t.Helper()
	file, err := config.Parse("", text)
	assert.NilError(t, err)
	return setupFor(file.Settings, paths.Paths{Home: home}, func(name string) string { return env[name] })
}

func TestDaemonOptions(t *testing.T) {
	env := map[string]string{"https_proxy": "me:pw@localhost:3128", "NO_PROXY": "a, .b"}
	for _, tc := range [][3]string{
		{"", "proxies", `{"https-proxy":"http://me:pw@192.168.5.2:3128","no-proxy":"host.docker.internal,a,.b"}`},
		{"network.proxy = 'none'", "proxies", ""},
		{"network = {proxy = 'p:1', noProxy = 'c'}", "proxies", `{"http-proxy":"http://p:1","https-proxy":"http://p:1","no-proxy":"host.docker.internal,c"}`},
		{"containerEngine.subnets = ['10.9.0.0/16', '10.8.0.0/16']", "bip", `"10.9.0.1/24"`},
		{"", "log-opts.max-file", `"5"`},
		{`containerEngine.daemonJSON = '{"log-driver": "journald"}'`, "log-opts", ""},
		{`containerEngine.daemonJSON = '{"builder": {}}'`, "builder", "{}"},
	} {
		s, err := setUpWith(t, tc[0], "", env)
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(gjson.GetBytes(s.files[daemonFile], tc[1]).Raw, tc[2]), tc[0])
	}
}

func TestOnlyCertificatesReachTheGuest(t *testing.T) {
	home := t.TempDir()
	certificate, key := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("c")}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY"})
	assert.NilError(t, os.WriteFile(home+"/both", []byte(strings.ReplaceAll(string(key)+string(certificate), "\n", "\r\n")), 0o600))
	assert.NilError(t, os.WriteFile(home+"/key", key, 0o600))
	s, err := setUpWith(t, "network.caCertificates = '~/both'", home, nil)
	assert.NilError(t, err)
	assert.DeepEqual(t, s.files[caCertificatesFile], certificate)
	for _, name := range []string{"key", "gone"} {
		_, err = setUpWith(t, "network.caCertificates = '~/"+name+"'", home, nil)
		assert.ErrorContains(t, err, name+", which is missing or holds no certificate")
	}
}
