// Package guestscript runs one of rd's long-lived scripts in the guest.
package guestscript

import (
	"context"
	"fmt"
	"io"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
)

// startDelay lets the clients that waited for a new connection use it first.
const startDelay = time.Second

// Run starts a script as root and gives its input and output to talk. The script should run until
// ctx ends, so any earlier return of talk is an error. With no guest, Run does nothing.
func Run(ctx context.Context, guest messages.Guest, script string, talk func(ctx context.Context, pipes io.ReadWriter) error) error {
	return RunCommand(ctx, guest, script, []string{config.GuestPrograms + script}, talk)
}

// RunCommand is Run for a command that the guest image has no script for. The name is for errors.
func RunCommand(ctx context.Context, guest messages.Guest, name string, command []string, talk func(ctx context.Context, pipes io.ReadWriter) error) error {
	if guest == nil || !actor.Sleep(ctx, startDelay) {
		return nil
	}
	session, end := context.WithCancel(ctx)
	defer end()
	pipes, err := guest.Open(session, append([]string{"sudo"}, command...)...)
	if err == nil {
		err = talk(session, pipes)
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return fmt.Errorf("the guest's script %s failed: %w", name, err)
	}
	return fmt.Errorf("the guest's script %s exited", name)
}
