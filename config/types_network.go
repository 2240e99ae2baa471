package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/rd/config/internal/tomledit"
)

// The types of setting that name something on a network, or on the host.

// Auto and None are the words that some settings accept in place of an address or a path.
const (
	Auto = "auto"
	None = "none"
)

// checked is text that check may reject or normalize.
func checked(allowed string, check func(string) (string, error)) valueType[string] {
	t := text().then(check)
	t.allowed, t.schema = allowed, jsonSchema{Type: "string"}
	return t
}

func matching(pattern, allowed string) valueType[string] {
	valid := regexp.MustCompile(pattern)
	return checked(allowed, func(written string) (string, error) {
		if written = strings.TrimSpace(written); !valid.MatchString(written) {
			return "", errors.New("is not " + allowed)
		}
		return written, nil
	})
}

// orWords also accepts some fixed words.
func orWords(t valueType[string], words ...string) valueType[string] {
	parse := t.parse
	t.allowed, t.choices = strings.Join(words, ", ")+", or "+t.allowed, words
	t.parse = func(v tomledit.Value) (string, error) {
		if chosen, err := word(words...).parse(v); err == nil {
			return chosen, nil
		}
		parsed, err := parse(v)
		if err != nil {
			return "", fmt.Errorf("%w; or else write %s", err, strings.Join(words, " or "))
		}
		return parsed, nil
	}
	return t
}

func hostPath() valueType[string] { return checked("a path that begins with / or ~", checkHostPath) }

func checkHostPath(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") {
		return "", errors.New("is not an absolute path; begin it with / or ~/")
	}
	return path, nil
}

func address() valueType[string] {
	return checked("an IP address of the host", func(written string) (string, error) {
		if strings.EqualFold(written, "localhost") {
			written = "127.0.0.1"
		}
		ip, err := netip.ParseAddr(strings.Trim(written, " []"))
		if err != nil {
			return "", errors.New(`is not an IP address; write "127.0.0.1" for this host alone, or "0.0.0.0" for its networks too`)
		}
		return ip.Unmap().String(), nil
	})
}

// ParseProxy reads a proxy's address as curl and Go do. Its error never quotes the text, which may contain a password.
func ParseProxy(written string) (*url.URL, error) {
	if written = strings.TrimSpace(written); !strings.Contains(written, "://") && strings.Contains(written, ":") {
		written = "http://" + written
	}
	u, err := url.Parse(written)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return nil, errors.New(`is not a proxy's URL, such as "http://proxy.example:3128"; write a password's special characters as %XX`)
	}
	return u, nil
}

func proxy() valueType[string] {
	return orWords(checked("a URL", func(written string) (string, error) {
		u, err := ParseProxy(written)
		if err != nil {
			return "", err
		}
		return u.String(), nil
	}), Auto, None)
}

func checkURL(written string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(written))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return "", errors.New(`is not a plain URL, such as "https://mirror.example"`)
	}
	return u.String(), nil
}

func httpURL() valueType[string] { return checked("a URL", checkURL) }

func wordPathOrURL(words ...string) valueType[string] {
	return orWords(checked("a path or a URL", func(written string) (string, error) {
		if strings.Contains(written, "://") {
			return checkURL(written)
		}
		return checkHostPath(written)
	}), append([]string{Auto}, words...)...)
}

func registry() valueType[string] {
	return matching(`^([A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?$|^[0-9.]+/[0-9]{1,2}$`, `a host, such as "registry.example:5000", with no scheme`)
}

func sysctl() valueType[string] {
	t := matching(`^[a-z][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)+ *= *\S[^\r\n]*$`, `a name with its value, such as "vm.swappiness=10"`)
	return t.then(func(pair string) (string, error) {
		name, setting, _ := strings.Cut(pair, "=")
		return strings.TrimSpace(name) + "=" + strings.TrimSpace(setting), nil
	})
}

func subnet() valueType[string] {
	return checked("a subnet", func(written string) (string, error) {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(written))
		switch {
		case err != nil || !prefix.Addr().Is4() || prefix.Bits() < 8 || prefix.Bits() > 23:
			return "", errors.New(`is not an IPv4 subnet from /8 to /23, such as "10.200.0.0/16"`)
		case prefix.Overlaps(netip.MustParsePrefix(GuestNetwork)):
			return "", errors.New("overlaps the guest's own " + GuestNetwork + "; choose another")
		}
		return prefix.Masked().String(), nil
	})
}

// daemonJSON rejects the options that would keep rd from managing the engine.
func daemonJSON() valueType[string] {
	return checked("a JSON object, as text", func(written string) (string, error) {
		var options map[string]json.RawMessage
		if err := json.Unmarshal([]byte(written), &options); err != nil || options == nil {
			return "", errors.New(`is not a JSON object, such as '{"debug": true}'`)
		}
		for _, name := range []string{"hosts", "data-root", "live-restore", "containerd", "group"} {
			if _, set := options[name]; set {
				return "", fmt.Errorf("sets %q, which rd depends on; remove it", name)
			}
		}
		return written, nil
	})
}
