package dockerproxy

import (
	"context"
	"net"
	"net/http"
	"time"
)

type connKey struct{}

func rememberConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// untilClientGone returns the context for a request. net/http cancels its own at
// the end of input, though a client that has only finished sending still reads the answer.
func untilClientGone(life context.Context, r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	stopWithLife := context.AfterFunc(life, cancel)
	stopWithClient := context.AfterFunc(r.Context(), func() {
		if conn, ok := ctx.Value(connKey{}).(net.Conn); ok {
			awaitPeerClose(ctx, conn)
		}
		cancel()
	})
	return ctx, func() { stopWithLife(); stopWithClient(); cancel() }
}

// awaitPeerClose reports whether the peer closed both directions before ctx ended.
func awaitPeerClose(ctx context.Context, conn net.Conn) bool {
	for !peerClosed(conn) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(250 * time.Millisecond):
		}
	}
	return true
}
