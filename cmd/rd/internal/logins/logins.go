// Package logins answers the guest's credential helper from the host's own Docker configuration,
// so that no login is kept in the guest. It also passes on that configuration's proxies.
package logins

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	stores "github.com/docker/cli/cli/config/credentials"
	"github.com/docker/cli/cli/config/types"
	"github.com/docker/docker-credential-helpers/credentials"
)

const (
	maxRequest = 1 << 20
	// tokenUser is how the helpers' protocol marks a secret that is a token.
	tokenUser = "<token>"
)

// Answer reads an action on a line and then its input, and writes an exit status in one digit and then the output.
// The folder is the Docker client's.
func Answer(folder string, helper io.ReadWriter) {
	request := bufio.NewReader(io.LimitReader(helper, maxRequest))
	action, _ := request.ReadString('\n') // a truncated line is an unknown action
	var output strings.Builder
	file, err := load(folder)
	if err == nil {
		err = credentials.HandleCommand(store{file}, strings.TrimSpace(action), request, &output)
	}
	if err != nil {
		fmt.Fprint(helper, 1, err.Error())
		return
	}
	fmt.Fprint(helper, 0, output.String())
}

// load reads the configuration as Docker's client does, which uses the desktop's keychain unless the file has logins or names a store.
func load(folder string) (*configfile.ConfigFile, error) {
	if folder == "" {
		return configfile.New(""), nil
	}
	file, err := config.Load(folder)
	if err == nil && !file.ContainsAuth() {
		file.CredentialsStore = stores.DetectDefaultStore(file.CredentialsStore)
	}
	return file, err
}

// GuestConfig returns a config.json for the guest's client with the proxies that the host's gives to containers
// of the engine at an address, or "" if there are none. A file that cannot be read is reported when a login is needed.
func GuestConfig(folder, engine string) string {
	file, err := load(folder)
	if err != nil {
		return ""
	}
	proxies := cmp.Or(file.Proxies[engine], file.Proxies["default"])
	if proxies == (configfile.ProxyConfig{}) {
		return ""
	}
	text, _ := json.Marshal(configfile.ConfigFile{CredentialsStore: "rd", Proxies: map[string]configfile.ProxyConfig{"default": proxies}}) // It holds only strings.
	return string(text)
}

// store is a credential helper that behaves like the host's Docker client.
type store struct{ *configfile.ConfigFile }

func (s store) Get(server string) (user, secret string, err error) {
	login, err := s.GetAuthConfig(server)
	switch {
	case err != nil:
		return "", "", err
	case login.IdentityToken != "":
		return tokenUser, login.IdentityToken, nil
	case login.Password == "":
		return "", "", credentials.NewErrCredentialsNotFound()
	}
	return login.Username, login.Password, nil
}

func (s store) List() (map[string]string, error) {
	all, err := s.GetAllCredentials()
	users := map[string]string{}
	for server, login := range all {
		users[server] = login.Username
	}
	return users, err
}

func (s store) Add(c *credentials.Credentials) error {
	login := types.AuthConfig{ServerAddress: c.ServerURL, Username: c.Username, Password: c.Secret}
	if c.Username == tokenUser {
		login = types.AuthConfig{ServerAddress: c.ServerURL, IdentityToken: c.Secret}
	}
	return s.GetCredentialsStore(c.ServerURL).Store(login)
}

func (s store) Delete(server string) error { return s.GetCredentialsStore(server).Erase(server) }
