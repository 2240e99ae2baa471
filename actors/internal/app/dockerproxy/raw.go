package dockerproxy

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"time"

	"example.com/rd/actors/relay"
	"example.com/rd/messages"
)

// rawRequest matches the requests for which the engine may take over the connection, some even when the client has not asked for that.
var rawRequest = regexp.MustCompile(`^(POST (/v[0-9.]+)?/(containers/.+/attach|exec/.+/start|session|grpc)|GET (/v[0-9.]+)?/containers/.+/attach/ws)$`)

// relayRaw passes the request on. If the engine takes over the connection, it then relays bytes both ways, and each direction ends separately.
func (h *handler) relayRaw(w http.ResponseWriter, r *http.Request) {
	engine, err := h.dial(r.Context())
	if err != nil {
		refuse(w, err)
		return
	}
	ctx, end := context.WithCancel(r.Context())
	defer end()
	context.AfterFunc(ctx, func() { engine.Close() })
	r.Header.Del("Expect") // net/http answers it.
	if err := r.Write(engine); err != nil {
		refuse(w, err)
		return
	}
	var received bytes.Buffer
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(engine, &received)), r) //nolint:bodyclose // Closing it would wait for the stream's end.
	if err != nil {
		refuse(w, err)
		return
	}
	if !takesOver(response) {
		maps.Copy(w.Header(), response.Header)
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // Only a client that has left can miss it.
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refuse(w, err)
		return
	}
	context.AfterFunc(ctx, func() { client.Close() })

	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	relay.Both(
		rawEnd{io.MultiReader(early, client), client, client, func() {
			// Closing with input unread would reset the connection, and cost the client the last of its output.
			if stream, ok := client.(messages.Stream); ok {
				_ = stream.CloseWrite()
			}
			time.AfterFunc(time.Second, end)
		}},
		rawEnd{io.MultiReader(&received, engine), lossyWriter{engine}, engine, func() {
			_ = engine.CloseWrite()
			if awaitPeerClose(ctx, client) {
				end()
			}
		}})
}

// takesOver reports whether an answer begins a raw stream. An error does not, nor does the answer to a detached exec.
func takesOver(response *http.Response) bool {
	unframed := response.ContentLength < 0 && len(response.TransferEncoding) == 0
	return response.StatusCode == http.StatusSwitchingProtocols || response.StatusCode == http.StatusOK && unframed
}

// rawEnd is one side of a connection that has been taken over.
type rawEnd struct {
	io.Reader
	io.Writer
	io.Closer
	closeWrite func()
}

func (e rawEnd) CloseWrite() error {
	e.closeWrite()
	return nil
}

// lossyWriter ignores errors, as a container that has stopped reading may still have output on its way.
type lossyWriter struct{ io.Writer }

func (w lossyWriter) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}
