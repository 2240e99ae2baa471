package config

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"example.com/rd/config/paths"
)

// ReadCACertificates returns network.caCertificates as PEM. It leaves out everything but
// certificates, so that a private key in the same file stays on the host.
func (n Network) ReadCACertificates(dirs paths.Paths) (all []byte, err error) {
	for _, written := range n.CACertificates {
		file, err := ReadSource(dirs.Expand(written))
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
			return nil, fmt.Errorf("network.caCertificates names %s, which is missing or holds no certificate; fix that, and run `rd start`", file.Path)
		}
	}
	return all, nil
}

// Proxies are proxy settings, in the JSON format of dockerd.
type Proxies struct {
	HTTP   string `json:"http-proxy,omitempty"`
	HTTPS  string `json:"https-proxy,omitempty"`
	Except string `json:"no-proxy,omitempty"`
}

// GuestProxies returns the proxies for the guest. One on the host's loopback gets the address by which the guest reaches the host.
func (n Network) GuestProxies(getenv func(string) string) (p Proxies, err error) {
	except := append([]string{"host.docker.internal"}, n.NoProxy...)
	switch variable := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }; n.Proxy {
	case None:
	case Auto:
		p.HTTP, p.HTTPS = variable("HTTP_PROXY"), variable("HTTPS_PROXY")
		except = append(except, strings.FieldsFunc(variable("NO_PROXY"), func(r rune) bool { return r == ',' || r == ' ' })...)
	default:
		p.HTTP, p.HTTPS = n.Proxy, n.Proxy
	}
	for _, address := range []*string{&p.HTTP, &p.HTTPS} {
		if *address == "" {
			continue
		}
		u, err := ParseProxy(*address)
		if err != nil {
			return p, fmt.Errorf("the daemon's HTTP_PROXY or HTTPS_PROXY %w. network.proxy overrides them", err)
		}
		if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsLoopback() || ip.IsUnspecified() || strings.EqualFold(u.Hostname(), "localhost") {
			u.Host = strings.TrimSuffix(net.JoinHostPort(HostAddress, u.Port()), ":")
		}
		*address, p.Except = u.String(), strings.Join(except, ",")
	}
	return p, nil
}

// Environment returns the proxy variables, each ending in a NUL.
func (p Proxies) Environment() []byte {
	return fmt.Appendf(nil, "HTTP_PROXY=%s\x00HTTPS_PROXY=%s\x00NO_PROXY=%s\x00", p.HTTP, p.HTTPS, p.Except)
}

// SSHAgentSocket returns the socket that a value of network.sshAgent stands for, or "" for none.
func SSHAgentSocket(p paths.Paths, setting string) string {
	switch setting {
	case Auto:
		return p.UserSSHAgent
	case None:
		return ""
	}
	return p.Expand(setting)
}
