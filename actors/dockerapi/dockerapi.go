// Package dockerapi makes the few requests of dockerd that rd needs for itself. They name no API
// version, and the official client would bring a large tree of dependencies for them.
package dockerapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"example.com/rd/config"
	"example.com/rd/messages"
)

// ErrNotFound reports a container that does not exist.
var ErrNotFound = errors.New("no such container")

// Client uses a new stream for each request. A kept one could be on a connection that has hung.
type Client struct {
	// Transport reaches the engine, whatever host a request names.
	Transport *http.Transport
}

// Over returns a client that gets its streams from dial.
func Over(dial func(context.Context) (messages.Stream, error)) Client {
	return Client{&http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression: true, DisableKeepAlives: true,
	}}
}

// In returns a client for the engine of a guest.
func In(guest messages.Guest) Client {
	return Over(func(ctx context.Context) (messages.Stream, error) {
		return guest.DialUnix(ctx, config.GuestDockerSocket)
	})
}

// Summary is a running container in a list.
type Summary struct {
	ID    string
	Names []string
	Ports []struct {
		IP, Type                string
		PrivatePort, PublicPort uint16
	}
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
	}
}

// Container is the result of an inspection.
type Container struct {
	ID         string
	State      struct{ Running bool }
	Mounts     []struct{ Type, Source string }
	HostConfig struct {
		AutoRemove, PublishAllPorts bool
		NetworkMode                 string
		// PortBindings is by a container's port, as in "80/tcp".
		PortBindings map[string][]struct{ HostIP, HostPort string }
	}
}

// Running lists the containers that run.
func (c Client) Running(ctx context.Context) ([]Summary, error) {
	return get[[]Summary](ctx, c, "/containers/json")
}

// Inspect takes a name or an ID.
func (c Client) Inspect(ctx context.Context, container string) (Container, error) {
	return get[Container](ctx, c, "/containers/"+url.PathEscape(container)+"/json")
}

// Stop ends a container at once, and keeps its restart policy from bringing it back.
func (c Client) Stop(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodPost, "/containers/"+id+"/stop?t=0", nil)
}

// Remove removes a container with its unnamed volumes, as --rm does.
func (c Client) Remove(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, "/containers/"+id+"?v=1", nil)
}

// Watch calls changed once it is subscribed, and after each event that may change a container's ports, until the stream ends.
func (c Client) Watch(ctx context.Context, changed func()) error {
	const filters = `{"event": {"start": true, "die": true, "rename": true, "connect": true, "disconnect": true}}`
	// dockerd answers before it subscribes. Asking for the past too closes that gap.
	return c.do(ctx, http.MethodGet, "/events?since=1&filters="+url.QueryEscape(filters), func(body io.Reader) error {
		for events := json.NewDecoder(body); ; {
			changed()
			if err := events.Decode(new(struct{})); err != nil {
				return err
			}
		}
	})
}

func get[T any](ctx context.Context, c Client, path string) (result T, err error) {
	err = c.do(ctx, http.MethodGet, path, func(body io.Reader) error { return json.NewDecoder(body).Decode(&result) })
	return result, err
}

func (c Client) do(ctx context.Context, method, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, nil)
	if err != nil {
		return err
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return ErrNotFound
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("dockerd answered %s", response.Status)
	case read == nil:
		return nil
	}
	return read(response.Body)
}
