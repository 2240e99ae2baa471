// Package helper keeps one of rd's scripts running in the guest.
package helper

import (
	"context"
	"io"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
)

// pause comes before each start. After a new connection, the clients that were held go first.
const pause = time.Second

// Keep runs a script as root and talks to it, and starts it again whenever talk returns, until ctx ends.
// It crashes no actor: a guest that cannot run it is the concern of the vm.
func Keep(ctx context.Context, guest messages.Guest, script string, talk func(context.Context, io.ReadWriter)) {
	for guest != nil && actor.Sleep(ctx, pause) {
		session, end := context.WithCancel(ctx)
		if pipes, err := guest.Open(session, "sudo", config.GuestPrograms+script); err == nil {
			talk(session, pipes)
		}
		end()
	}
}
