// Package download fetches files over HTTP, through the proxy and with the CA certificates of rd.toml.
//
// A file appears only once it has the expected checksum. An interrupted download is resumed by the
// next call; nothing here waits and tries again, which is left to the caller's supervisor.
//
// It is rd's own wiring and may change in any release.
package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

const (
	// maxSilence is how long a server may send nothing.
	maxSilence = time.Minute
	// maxText is the size limit of a checksum list or another text file.
	maxText = 16 * config.MiB
)

// ErrNotFound matches the error for a server that answered 404.
var ErrNotFound = errors.New("404 Not Found")

// StatusError reports an answer other than the file.
type StatusError struct {
	URL  string
	Code int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.URL, e.Code, http.StatusText(e.Code))
}

// Is makes a 404 match ErrNotFound.
func (e *StatusError) Is(target error) bool {
	return target == ErrNotFound && e.Code == http.StatusNotFound
}

// Client downloads files. The zero value takes its proxy and CA certificates from the environment.
type Client struct {
	// Network has the proxy, its exceptions and the further CA certificates.
	Network config.Network
	// Paths expands a ~ in the certificates' paths.
	Paths paths.Paths
	// Dir, if set, is a folder that stands in for the server: "file:///a/b" is Dir/a/b.
	Dir string

	// silence replaces maxSilence in tests.
	silence time.Duration
}

// Text returns a small file, such as one that holds a version number.
func (c Client) Text(ctx context.Context, address string) (text string, err error) {
	err = c.get(ctx, address, 0, func(_ *http.Response, body io.Reader) error {
		data, err := ReadAll(body, maxText)
		text = string(data)
		return err
	})
	return text, err
}

// Reach returns nil if a server begins to send a file.
func (c Client) Reach(ctx context.Context, address string) error {
	return c.get(ctx, address, 0, func(*http.Response, io.Reader) error { return nil })
}

// ReadAll reads to the end, and fails if there is more than limit.
func ReadAll(r io.Reader, limit config.Size) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if config.Size(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

type tooLarge config.Size

func (limit tooLarge) Error() string {
	return fmt.Sprintf("it is larger than the limit of %s", config.Size(limit))
}

// get asks for a file from an offset on, and passes a successful answer to read.
// It takes as long as it needs while data keeps coming.
func (c Client) get(ctx context.Context, address string, offset config.Size, read func(*http.Response, io.Reader) error) error {
	transport, err := c.transport()
	if err != nil {
		return err
	}
	client := &http.Client{Transport: transport}
	defer client.CloseIdleConnections()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := cmp.Or(c.silence, maxSilence)
	timer := time.AfterFunc(silence, func() { cancel(fmt.Errorf("the server was silent for %s", config.FormatDuration(silence))) })
	defer timer.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		return &StatusError{URL: address, Code: response.StatusCode}
	}
	if err := read(response, timedReader{response.Body, timer, silence}); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// timedReader runs a timer during each read, so that a slow disk is not blamed on the server.
type timedReader struct {
	io.Reader
	timer *time.Timer
	limit time.Duration
}

func (r timedReader) Read(buffer []byte) (int, error) {
	r.timer.Reset(r.limit)
	defer r.timer.Stop()
	return r.Reader.Read(buffer)
}

// transport is made for each request, so that a file in the cache needs no valid network settings.
func (c Client) transport() (http.RoundTripper, error) {
	if c.Dir != "" {
		return http.NewFileTransport(http.Dir(c.Dir)), nil
	}
	// Offsets and checksums refer to the file's own bytes, so it must not be compressed on the way.
	transport := &http.Transport{DisableCompression: true, ForceAttemptHTTP2: true}

	extra, err := c.Network.ReadCACertificates(c.Paths)
	if err != nil {
		return nil, err
	} else if extra != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		roots.AppendCertsFromPEM(extra)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}

	proxies := httpproxy.FromEnvironment()
	switch c.Network.Proxy {
	case config.Auto, "":
	case config.None:
		return transport, nil
	default:
		proxy, err := config.ParseProxy(c.Network.Proxy)
		if err != nil {
			return nil, fmt.Errorf("network.proxy %w", err)
		}
		proxies = &httpproxy.Config{HTTPProxy: proxy.String(), HTTPSProxy: proxy.String()}
		transport.DialContext = proxyDialer(proxy.Hostname())
	}
	proxies.NoProxy = strings.Join(append([]string{proxies.NoProxy}, c.Network.NoProxy...), ",")
	choose := proxies.ProxyFunc()
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return choose(request.URL) }
	return transport, nil
}

// proxyDialer dials the loopback for a proxy that the settings name as the guest sees the host.
// The proxy's URL keeps that name, which its certificate may have.
func proxyDialer(proxyHost string) func(context.Context, string, string) (net.Conn, error) {
	onThisHost := slices.Contains([]string{config.HostAddress, "host.docker.internal", "gateway.docker.internal"}, strings.ToLower(proxyHost))
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, port, _ := net.SplitHostPort(address); onThisHost && strings.EqualFold(host, proxyHost) {
			address = net.JoinHostPort("127.0.0.1", port)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}
