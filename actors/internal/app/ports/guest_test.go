package ports

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/messages"
)

// fakeGuest has a dockerd, an echo server behind every port, and the two scripts.
type fakeGuest struct {
	messages.Guest
	dockerd *httptest.Server
	echo    net.Listener

	// container is the JSON of the one running container's port, or empty.
	container latest.Value[string]
	// listeners is what listeners.pl prints.
	listeners latest.Value[string]
	// Each Set of scriptsEnd ends the scripts that run.
	scriptsEnd latest.Value[struct{}]
	// While broken, dockerd answers every request with an error.
	broken             atomic.Bool
	failures, relayRun atomic.Int32
}

func newGuest(t *testing.T) *fakeGuest {
	t.Helper()
	g := new(fakeGuest)
	g.dockerd = httptest.NewServer(http.HandlerFunc(g.serveDocker))
	t.Cleanup(g.dockerd.Close)
	var err error
	g.echo, err = net.Listen("tcp4", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { g.echo.Close() })
	go func() {
		for {
			conn, err := g.echo.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return g
}

func (g *fakeGuest) serveDocker(w http.ResponseWriter, r *http.Request) {
	port, changed := g.container.Get()
	switch {
	case g.broken.Load():
		g.failures.Add(1)
		http.Error(w, "out of order", http.StatusInternalServerError)
	case strings.HasSuffix(r.URL.Path, "/events"):
		for http.NewResponseController(w).Flush() == nil {
			select {
			case <-r.Context().Done():
				return
			case <-changed:
				_, changed = g.container.Get()
				fmt.Fprintln(w, `{"Action": "start"}`)
			}
		}
	case !strings.HasSuffix(r.URL.Path, "/containers/json"):
		fmt.Fprint(w, `{"Id": "id"}`)
	case port == "":
		fmt.Fprint(w, "[]")
	default:
		fmt.Fprintf(w, `[{"Id": "id", "Names": ["/web"], "Ports": [%s]}]`, port)
	}
}

func (g *fakeGuest) runContainer(protocol string, port int) {
	g.container.Set(fmt.Sprintf(`{"IP": "0.0.0.0", "PrivatePort": 7, "PublicPort": %d, "Type": %q}`, port, protocol))
}

func (g *fakeGuest) breakDockerd() {
	g.broken.Store(true)
	g.dockerd.CloseClientConnections()
}

func dial(listener net.Listener) (messages.Stream, error) {
	return net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
}

func (g *fakeGuest) DialUnix(context.Context, string) (messages.Stream, error) {
	return dial(g.dockerd.Listener)
}

func (g *fakeGuest) DialPublished(context.Context, netip.AddrPort) (messages.Stream, error) {
	return dial(g.echo)
}

func (g *fakeGuest) Open(ctx context.Context, args ...string) (io.ReadWriter, error) {
	output, script := io.Pipe()
	_, ended := g.scriptsEnd.Get()
	go func() {
		select {
		case <-ctx.Done():
		case <-ended:
		}
		script.Close()
	}()
	if path.Base(args[1]) == "udp-relay.pl" {
		g.relayRun.Add(1)
	} else {
		go func() {
			_, _ = g.listeners.Await(ctx, func(text string) bool {
				_, err := fmt.Fprint(script, text+"\n")
				return err != nil
			})
		}()
	}
	// A frame has the same form in both directions, so a relay that returns its input is an echo server.
	return struct {
		io.Reader
		io.Writer
	}{output, script}, nil
}
