package kubernetes

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/messages"
)

const requestTimeout = 20 * time.Second

// apiAddress is in the guest.
var apiAddress = netip.MustParseAddrPort("127.0.0.1:16453")

var errNotFound = errors.New("the API has no such object")

// api makes the few requests that rd needs. The official client would bring a large tree of dependencies for them.
type api struct {
	transport *http.Transport
}

func connect(guest messages.Guest, keys cluster.Keys) (api, error) {
	admin, err := keys[cluster.Admin].TLS()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(keys[cluster.Authority].Certificate))
	return api{&http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return guest.DialTCP(ctx, apiAddress) },
		TLSClientConfig:   &tls.Config{RootCAs: trusted, Certificates: []tls.Certificate{admin}},
		ForceAttemptHTTP2: true, DisableCompression: true, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: time.Minute,
	}}, err
}

// close does not wait for a guest that may have hung.
func (a api) close() { go a.transport.CloseIdleConnections() }

type request struct {
	method, path, contentType, body string
}

func (a api) stream(ctx context.Context, r request, read func(io.Reader) error) error {
	sent, err := http.NewRequestWithContext(ctx, r.method, "https://"+cluster.ServerName+r.path, strings.NewReader(r.body))
	if err != nil {
		return err
	}
	sent.Header.Set("Content-Type", r.contentType)
	response, err := a.transport.RoundTrip(sent)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode >= http.StatusBadRequest:
		return errors.New("the API answered " + response.Status)
	}
	return read(response.Body)
}

func (a api) do(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return a.stream(ctx, r, func(io.Reader) error { return nil })
}

func (a api) has(ctx context.Context, path string) bool {
	return a.do(ctx, request{method: http.MethodGet, path: path}) == nil
}

// apply makes an object, or sets the fields that a YAML or JSON text has.
func (a api) apply(ctx context.Context, path, object string) error {
	return a.do(ctx, request{http.MethodPatch, path + "?fieldManager=rd&force=true", "application/apply-patch+yaml", object})
}

func get[T any](ctx context.Context, a api, path string) (object T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = a.stream(ctx, request{method: http.MethodGet, path: path}, func(body io.Reader) error { return json.NewDecoder(body).Decode(&object) })
	return object, err
}

func list[T any](ctx context.Context, a api, path string) ([]T, error) {
	all, err := get[struct{ Items []T }](ctx, a, path)
	return all.Items, err
}

type metadata struct {
	Name, Namespace, UID, DeletionTimestamp string
	Annotations                             map[string]string
}

func (m metadata) path(kind string) string {
	return fmt.Sprintf("/api/v1/namespaces/%s/%s/%s", m.Namespace, kind, m.Name)
}

// follow calls reconcile after each change to some lists, and again until it succeeds.
func (a api) follow(ctx context.Context, reconcile func(context.Context) error, paths ...string) {
	changed := make(chan struct{}, 1)
	note := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, path := range paths {
		watches.Go(func() {
			for again := true; again; again = actor.Sleep(ctx, probeInterval) {
				// An API that is away is the concern of the watcher.
				_ = a.stream(ctx, request{method: http.MethodGet, path: path + "?watch=true"}, func(body io.Reader) (err error) {
					for events := bufio.NewReader(body); err == nil; _, err = events.ReadBytes('\n') {
						note()
					}
					return err
				})
			}
		})
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		if reconcile(ctx) != nil && actor.Sleep(ctx, probeInterval) {
			note()
		}
	}
}
