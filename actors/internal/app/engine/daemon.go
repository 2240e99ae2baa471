package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"example.com/rd/config"
	"example.com/rd/messages"
)

// daemon is the program in the guest that is an engine.
type daemon struct {
	// title is what people call it.
	title, program, service, socket string
	// units are restarted to bring back its socket.
	units []string
	grpc  bool
}

var daemons = map[config.EngineName]daemon{
	config.Moby: {
		title: "Docker", program: "dockerd", service: "docker.service", socket: config.GuestDockerSocket,
		units: []string{"docker.socket", "docker.service"},
	},
	config.Containerd: {
		title: "containerd", program: "containerd", service: "containerd.service", socket: "/run/containerd/containerd.sock",
		units: []string{"containerd.service"}, grpc: true,
	},
}

func (d daemon) connect(ctx context.Context, guest messages.Guest) (*http.ClientConn, error) {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return guest.DialUnix(ctx, d.socket) },
		Protocols:   new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(!d.grpc)
	transport.Protocols.SetUnencryptedHTTP2(d.grpc)
	return transport.NewClientConn(ctx, "http", "engine:80")
}

// ping makes the request that the daemon's own clients begin with.
func (d daemon) ping(ctx context.Context, conn *http.ClientConn) error {
	method, path, body := http.MethodGet, "/_ping", ""
	if d.grpc {
		const emptyMessage = "\x00\x00\x00\x00\x00"
		method, path, body = http.MethodPost, "/grpc.health.v1.Health/Check", emptyMessage
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://engine"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	if d.grpc {
		request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || d.grpc && response.Trailer.Get("Grpc-Status") != "0" {
		return errors.New("it answered with an error")
	}
	return nil
}
