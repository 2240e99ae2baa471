package logins

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"gotest.tools/v3/assert"
)

func withConfig(t *testing.T, text string) string {
	t.Helper()
	folder := t.TempDir()
	assert.NilError(t, os.WriteFile(folder+"/config.json", []byte(text), 0o600))
	return folder
}

func TestALoginInTheDesktopsKeychainIsFound(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	const helper = "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"from the keychain\"}'\n"
	assert.NilError(t, os.WriteFile(bin+"/docker-credential-secretservice", []byte(helper), 0o755))
	var answer strings.Builder
	Answer(withConfig(t, "{}"), struct {
		io.Reader
		io.Writer
	}{strings.NewReader("get\nregistry.example"), &answer})
	assert.Equal(t, gjson.Get(answer.String()[1:], "Secret").Str, "from the keychain", answer.String())
}

func TestTheGuestsClientGetsTheProxiesForThisEngineAndNoLogin(t *testing.T) {
	folder := withConfig(t, `{"auths": {"a": {"auth": "bWU6cHc="}}, "proxies": {"default": {"httpProxy": "usual"}, "unix:///rd": {"httpProxy": "own"}}}`)
	assert.Equal(t, GuestConfig(folder, "unix:///rd"), `{"auths":null,"credsStore":"rd","proxies":{"default":{"httpProxy":"own"}}}`)
	assert.Equal(t, gjson.Get(GuestConfig(folder, "unix:///other"), "proxies.default.httpProxy").Str, "usual")
	assert.Equal(t, GuestConfig(withConfig(t, "{}"), "unix:///rd"), "")
}
