package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// networkBits is the size of each of Docker's networks within containerEngine.subnets.
const networkBits = 24

// setupFor reads the host's files and variables that the settings name. Its error says how to mend them.
func setupFor(s config.Settings, paths paths.Paths, getenv func(string) string) (setup, error) {
	authorities, err := s.Network.ReadCACertificates(paths)
	if err != nil {
		return setup{}, err
	}
	proxies, err := s.Network.GuestProxies(getenv)
	if err != nil {
		return setup{}, err
	}
	options, err := daemonOptions(s.Engine, proxies)
	files := registryFiles(s.Engine)
	files[daemonFile], files[authoritiesFile], files["proxies"] = options, authorities, proxies.Environment()
	files["sysctls"] = []byte(strings.Join(append(slices.Clip(s.VM.Sysctls), ""), "\n"))
	return setup{engine: s.Engine.Name, files: files, unchecked: s.Engine.DaemonJSON != config.Defaults().Engine.DaemonJSON}, err
}

type addressPool struct {
	Base string `json:"base"`
	Size int    `json:"size"`
}

// ownOptions are those of daemon.json that follow from the settings.
type ownOptions struct {
	Proxies  config.Proxies `json:"proxies,omitzero"`
	Mirrors  []string       `json:"registry-mirrors,omitempty"`
	Insecure []string       `json:"insecure-registries,omitempty"`
	Bridge   string         `json:"bip,omitempty"`
	Pools    []addressPool  `json:"default-address-pools,omitempty"`
}

const fixedOptions = `{
	"live-restore": true,
	"host-gateway-ip": "` + config.HostAddress + `",
	"log-opts": {"max-size": "20m", "max-file": "5"},
	"builder": {"gc": {"enabled": true, "defaultKeepStorage": "10GB"}}
}`

func daemonOptions(e config.Engine, p config.Proxies) ([]byte, error) {
	own := ownOptions{Proxies: p, Mirrors: e.RegistryMirrors, Insecure: e.InsecureRegistries}
	for _, subnet := range e.Subnets {
		own.Pools = append(own.Pools, addressPool{subnet, networkBits})
		// With live-restore, the default bridge keeps its address unless it is given one.
		own.Bridge = cmp.Or(own.Bridge, netip.PrefixFrom(netip.MustParsePrefix(subnet).Addr().Next(), networkBits).String())
	}
	derived, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	options := map[string]json.RawMessage{}
	for _, layer := range []string{fixedOptions, string(derived)} {
		if err := json.Unmarshal([]byte(layer), &options); err != nil {
			return nil, err
		}
	}
	var users map[string]json.RawMessage
	if err := json.Unmarshal([]byte(e.DaemonJSON), &users); err != nil {
		return nil, err
	}
	if driver := string(users["log-driver"]); driver != "" && driver != `"json-file"` && driver != `"local"` {
		delete(options, "log-opts") // which other drivers refuse
	}
	maps.Copy(options, users)
	return json.Marshal(options)
}

// registryFiles tells nerdctl what daemon.json tells dockerd.
func registryFiles(e config.Engine) map[string][]byte {
	files := map[string][]byte{}
	for _, mirror := range e.RegistryMirrors {
		files["hosts/docker.io/hosts.toml"] = fmt.Appendf(files["hosts/docker.io/hosts.toml"], "[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", mirror)
	}
	for _, host := range e.InsecureRegistries {
		if !strings.Contains(host, "/") {
			files["hosts/"+host+"/hosts.toml"] = fmt.Appendf(nil, "server = %q\n[host.%q]\nskip_verify = true\n", "http://"+host, "https://"+host)
		}
	}
	return files
}
