// Package sshforwarder is the actor that owns the SSH connection to the guest, the
// socket that `rd shell` reaches it by, and the guest's sockets that lead to the host.
//
// It receives a Spec that says where the guest is, and reports a Status with the
// connection. A crash of it ends the streams that are open, and nothing in the guest.
package sshforwarder

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/rd/actors/internal/lib/activity"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/actors/internal/lib/socket"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Spec is zero while no guest is up.
type Spec struct {
	// Boot differs for each boot of the guest.
	Boot    string
	Machine lima.Machine
	Login   *ssh.ClientConfig
	// SSHAgent is the setting of that name.
	SSHAgent string
}

// Status is about the boot that it names. Its Guest is nil until that is connected.
type Status struct {
	messages.Status
	Boot string
	// Problem is why the last attempt to connect failed.
	Problem string
	// Refusals counts the attempts that failed other than by taking too long.
	Refusals int
}

// Forwarder is the actor's worker.
type Forwarder struct {
	Paths    paths.Paths
	Activity *activity.Gate

	self   *supervisor.Self
	boot   string
	hangUp context.CancelFunc
	live   latest.Value[*connection]
	agent  latest.Value[string]
}

// Start implements supervisor.Worker.
func (f *Forwarder) Start(_ context.Context, self *supervisor.Self) error {
	f.self, f.hangUp = self, func() {}
	listener, err := socket.Listen(self, f.Paths, f.Paths.ShellSocket())
	if err != nil {
		return err
	}
	self.Go(func(ctx context.Context) error { return f.serveShells(ctx, listener) })
	return nil
}

// Receive implements supervisor.Worker.
func (f *Forwarder) Receive(msg supervisor.Message) error {
	spec, ok := msg.(Spec)
	if !ok {
		return nil
	}
	if f.agent.Set(config.SSHAgentSocket(f.Paths, spec.SSHAgent)); spec.Boot == f.boot {
		return nil
	}
	f.hangUp()
	f.boot = spec.Boot
	if spec.Boot == "" {
		return nil
	}
	wanted, hangUp := context.WithCancel(context.Background())
	f.hangUp = hangUp
	f.self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, hangUp)()
		if err := f.hold(wanted, spec); wanted.Err() == nil {
			return err
		}
		return nil
	})
	return nil
}

// Stop implements supervisor.Worker.
func (f *Forwarder) Stop(context.Context, supervisor.StopReason) error {
	f.hangUp()
	return nil
}

// hold connects, and returns when the connection is of no more use.
func (f *Forwarder) hold(ctx context.Context, spec Spec) error {
	// A guest that does not let us in may be busy or booting, so this never gives up.
	conn, err := connect(ctx, spec)
	refusals := 0
	for pause := 50 * time.Millisecond; err != nil; pause = min(pause+pause/2, 3*time.Second) {
		if !errors.Is(err, context.DeadlineExceeded) {
			refusals++
		}
		actor.Report(f.self, Status{Boot: spec.Boot, Problem: err.Error(), Refusals: refusals})
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		conn, err = connect(ctx, spec)
	}
	defer conn.close()
	conn.shortcuts = spec.Machine.NewHostForwards()
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	go conn.shortcuts.RemoveUnused(ctx)
	f.live.Set(conn)
	actor.Report(f.self, Status{Status: messages.Status{Guest: conn}, Boot: spec.Boot})
	f.offerSockets(conn)

	return conn.watch(ctx, spec)
}
