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

// setupFor builds the setup from the settings, and the host's files and variables that they name. Its error says how to fix them.
func setupFor(s config.Settings, paths paths.Paths, getenv func(string) string) (setup, error) {
	caCertificates, err := s.Network.ReadCACertificates(paths)
	if err != nil {
		return setup{}, err
	}
	proxies, err := s.Network.GuestProxies(getenv)
	if err != nil {
		return setup{}, err
	}
	options, err := daemonOptions(s.Engine, proxies)
	files := registryFiles(s.Engine)
	files[daemonFile], files[caCertificatesFile], files["proxies"] = options, caCertificates, proxies.Environment()
	files["sysctls"] = []byte(strings.Join(append(slices.Clip(s.VM.Sysctls), ""), "\n"))
	return setup{engine: s.Engine.Name, files: files, unchecked: s.Engine.DaemonJSON != config.Defaults().Engine.DaemonJSON}, err
}

type addressPool struct {
	Base string `json:"base"`
	Size int    `json:"size"`
}

// derivedOptions are those of daemon.json that follow from the settings.
type derivedOptions struct {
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
	derived := derivedOptions{Proxies: p, Mirrors: e.RegistryMirrors, Insecure: e.InsecureRegistries}
	for _, subnet := range e.Subnets {
		derived.Pools = append(derived.Pools, addressPool{subnet, networkBits})
		// With live-restore, the default bridge keeps its address unless it is given one.
		derived.Bridge = cmp.Or(derived.Bridge, netip.PrefixFrom(netip.MustParsePrefix(subnet).Addr().Next(), networkBits).String())
	}
	derivedJSON, err := json.Marshal(derived)
	if err != nil {
		return nil, err
	}
	options := map[string]json.RawMessage{}
	for _, layer := range []string{fixedOptions, string(derivedJSON)} {
		if err := json.Unmarshal([]byte(layer), &options); err != nil {
			return nil, err
		}
	}
	var userOptions map[string]json.RawMessage
	if err := json.Unmarshal([]byte(e.DaemonJSON), &userOptions); err != nil {
		return nil, err
	}
	if driver := string(userOptions["log-driver"]); driver != "" && driver != `"json-file"` && driver != `"local"` {
		delete(options, "log-opts") // Other drivers refuse these options.
	}
	maps.Copy(options, userOptions)
	return json.Marshal(options)
}

// registryFiles returns the registry settings for nerdctl, which dockerd gets in daemon.json.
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
