// Package logrotator is the actor that keeps the logs within their limits.
//
// It receives a Spec and reports nothing. A crash of it delays a rotation.
package logrotator

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"go.uber.org/zap"

	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/actors/logfile"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/supervisor"
)

// Spec holds the limits.
type Spec config.Logs

// The history has limits of its own, so that small logs do not cost it.
var eventLimits = Spec{MaxSize: config.MiB, Keep: 1}

// Rotator is the actor's worker.
type Rotator struct {
	Paths paths.Paths
	Log   *zap.Logger
	// ReopenConsole has QEMU, which keeps its file open, start a new one.
	ReopenConsole func(context.Context) error

	spec latest.Value[Spec]
}

// Start implements supervisor.Worker.
func (r *Rotator) Start(_ context.Context, self *supervisor.Self) error {
	self.Go(func(ctx context.Context) error {
		var lastProblem string
		for {
			spec, changed := r.spec.Get()
			// A full disk or a frozen QEMU is no fault of this actor, and passes.
			if err := r.sweep(ctx, spec); err != nil && err.Error() != lastProblem {
				lastProblem = err.Error()
				r.Log.Warn("cannot rotate the logs", zap.Error(err))
			}
			select {
			case <-ctx.Done():
				return nil
			case <-changed:
			case <-time.After(time.Second):
			}
		}
	})
	return nil
}

// Receive implements supervisor.Worker.
func (r *Rotator) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(Spec); ok {
		r.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Rotator) Stop(context.Context, supervisor.StopReason) error { return nil }

func (r *Rotator) sweep(ctx context.Context, spec Spec) error {
	if spec == (Spec{}) {
		return nil
	}
	problems := r.Paths.MakePrivate(r.Paths.Logs)
	for _, name := range r.Paths.LogNames() {
		limits, path := spec, r.Paths.Log(name)
		if name == paths.EventsLog {
			limits = eventLimits
		}
		err := logfile.Rotate(path, int64(limits.MaxSize))
		// Going by the missing file also mends a rotation that a crash cut short.
		if _, statErr := os.Stat(path); name == paths.SerialLog && errors.Is(statErr, fs.ErrNotExist) {
			err = errors.Join(err, r.ReopenConsole(ctx))
		}
		problems = errors.Join(problems, err, logfile.Prune(path, limits.Keep))
	}
	return problems
}
