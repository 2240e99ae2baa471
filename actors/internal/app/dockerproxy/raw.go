package dockerproxy

import (
	"context"
	"io"
	"net/http"
	"time"

	"example.com/rd/actors/relay"
	"example.com/rd/messages"
)

// relayRaw passes the request on, and then relays bytes both ways. Each direction ends separately.
func (h *handler) relayRaw(w http.ResponseWriter, r *http.Request) {
	engine, err := h.dial(r.Context())
	if err != nil {
		refuse(w, err)
		return
	}
	ctx, end := context.WithCancel(r.Context())
	defer end()
	context.AfterFunc(ctx, func() { engine.Close() })
	// dockerd does not take over the connection for a detached exec, and the client's next request would then go unchecked.
	r.Close = r.Header.Get("Upgrade") == ""
	if err := r.Write(engine); err != nil {
		refuse(w, err)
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
		rawEnd{engine, lossyWriter{engine}, engine, func() {
			_ = engine.CloseWrite()
			if awaitPeerClose(ctx, client) {
				end()
			}
		}})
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
