package engine

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"example.com/rd/config"
)

// networkBits is the size of each of Docker's networks within containerEngine.subnets.
const networkBits = 24

// setupFor reads the host's files and variables that the settings name. Its error says how to mend them.
func setupFor(s config.Settings, paths config.Paths, getenv func(string) string) (setup, error) {
	authorities, err := readAuthorities(s.Network.CACertificates, paths)
	if err != nil {
		return setup{}, err
	}
	proxies, err := proxiesFor(s.Network, getenv)
	if err != nil {
		return setup{}, err
	}
	options, err := daemonOptions(s.Engine, proxies)
	files := registryFiles(s.Engine)
	files[daemonFile], files[authoritiesFile], files["proxies"] = options, authorities, proxies.environment()
	files["sysctls"] = []byte(strings.Join(append(slices.Clip(s.VM.Sysctls), ""), "\n"))
	return setup{engine: s.Engine.Name, files: files, unchecked: s.Engine.DaemonJSON != config.Defaults().Engine.DaemonJSON}, err
}

// readAuthorities takes only the certificates, so that a key in the same file stays on the host.
func readAuthorities(files []string, paths config.Paths) (all []byte, err error) {
	for _, written := range files {
		file, err := config.ReadSource(paths.Expand(written))
		if err != nil {
			return nil, fmt.Errorf("network.caCertificates: %w", err)
		}
		before := len(all)
		for block, rest := pem.Decode([]byte(file.Text())); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				all = append(all, pem.EncodeToMemory(block)...)
			}
		}
		if _, err := x509.ParseCertificate(file.Data); err == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: file.Data})...)
		}
		if file.Missing || len(all) == before {
			return nil, fmt.Errorf("network.caCertificates names %s, which is missing or holds no certificate; mend that, and run `rd start`", file.Path)
		}
	}
	return all, nil
}

// proxies is in dockerd's format.
type proxies struct {
	HTTP   string `json:"http-proxy,omitempty"`
	HTTPS  string `json:"https-proxy,omitempty"`
	Except string `json:"no-proxy,omitempty"`
}

func proxiesFor(n config.Network, getenv func(string) string) (p proxies, err error) {
	except := append([]string{"host.docker.internal"}, n.NoProxy...)
	switch variable := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }; n.Proxy {
	case config.None:
	case config.Auto:
		p.HTTP, p.HTTPS = variable("HTTP_PROXY"), variable("HTTPS_PROXY")
		except = append(except, strings.FieldsFunc(variable("NO_PROXY"), func(r rune) bool { return r == ',' || r == ' ' })...)
	default:
		p.HTTP, p.HTTPS = n.Proxy, n.Proxy
	}
	for _, address := range []*string{&p.HTTP, &p.HTTPS} {
		if *address == "" {
			continue
		}
		u, err := config.ParseProxy(*address)
		if err != nil {
			return p, fmt.Errorf("the daemon's HTTP_PROXY or HTTPS_PROXY %w. network.proxy overrides them", err)
		}
		if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsLoopback() || ip.IsUnspecified() || strings.EqualFold(u.Hostname(), "localhost") {
			u.Host = strings.TrimSuffix(net.JoinHostPort(config.HostAddress, u.Port()), ":")
		}
		*address, p.Except = u.String(), strings.Join(except, ",")
	}
	return p, nil
}

func (p proxies) environment() []byte {
	return fmt.Appendf(nil, "HTTP_PROXY=%s\x00HTTPS_PROXY=%s\x00NO_PROXY=%s\x00", p.HTTP, p.HTTPS, p.Except)
}

type addressPool struct {
	Base string `json:"base"`
	Size int    `json:"size"`
}

// ownOptions are those of daemon.json that follow from the settings.
type ownOptions struct {
	Proxies  proxies       `json:"proxies,omitzero"`
	Mirrors  []string      `json:"registry-mirrors,omitempty"`
	Insecure []string      `json:"insecure-registries,omitempty"`
	Bridge   string        `json:"bip,omitempty"`
	Pools    []addressPool `json:"default-address-pools,omitempty"`
}

const fixedOptions = `{
	"live-restore": true,
	"host-gateway-ip": "` + config.HostAddress + `",
	"log-opts": {"max-size": "20m", "max-file": "5"},
	"builder": {"gc": {"enabled": true, "defaultKeepStorage": "10GB"}}
}`

func daemonOptions(e config.Engine, p proxies) ([]byte, error) {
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
