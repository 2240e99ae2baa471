// Package actor holds what all of rd's actors have in common: their place in the tree, how they
// report, how a parent keeps track of its children, and two ready-made workers, [Job] and [Group].
package actor

import (
	"context"
	"path"
	"time"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// receiveTimeout is generous, as a Receive takes microseconds unless the host is swapping.
const receiveTimeout = 30 * time.Second

// Spec describes one of rd's own actors. It parks past its restart limit, so that the root
// never exits and a broken child never ends a healthy guest.
func Spec(name string, newWorker func() supervisor.Worker, children ...supervisor.Spec) supervisor.Spec {
	return supervisor.Spec{Name: name, New: newWorker, OnLimit: supervisor.Park, ReceiveTimeout: receiveTimeout, Children: children}
}

// Report sends an actor's whole status to its parent.
func Report(self *supervisor.Self, status messages.ActorStatus) {
	self.SendParent(messages.Report{Actor: path.Base(self.Path()), Status: status})
}

// SetLimits applies the user's restart limits to an actor's children.
func SetLimits(self *supervisor.Self, limits config.Supervisor) {
	self.SetIntensity(supervisor.Intensity{MaxRestarts: limits.MaxRestarts, Period: limits.Period})
}

// Sleep waits for a time, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Go starts a task that can be cancelled before its actor stops. Once it is cancelled, its error is no crash.
func Go(self *supervisor.Self, task func(ctx context.Context) error) context.CancelFunc {
	wanted, cancel := context.WithCancel(context.Background())
	self.Go(func(ctx context.Context) error {
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		if err := task(wanted); wanted.Err() == nil {
			return err
		}
		return nil
	})
	return cancel
}
