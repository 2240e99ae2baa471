package actor

import (
	"context"
	"time"

	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// specGrace is how long a failed run waits for a new spec. A job sees a lost connection
// or a dead engine a moment before its parent does, and that is no fault of the job's.
const specGrace = 3 * time.Second

// Job returns a worker that calls run with its spec, and afresh whenever it receives a spec that is not the same.
// The earlier run is cancelled and has ended by then, and its status has been withdrawn.
//
// A run that returns nil is over until the spec changes. One that fails crashes the
// actor, unless the spec changes within three seconds. So run never retries by itself.
func Job[S supervisor.Message](same func(a, b S) bool, run func(ctx context.Context, self *supervisor.Self, spec S) error) func() supervisor.Worker {
	return func() supervisor.Worker { return &job[S]{same: same, run: run} }
}

type job[S supervisor.Message] struct {
	same func(a, b S) bool
	run  func(context.Context, *supervisor.Self, S) error

	self  *supervisor.Self
	spec  latest.Value[S]
	begun bool
}

func (j *job[S]) Start(_ context.Context, self *supervisor.Self) error {
	j.self = self
	return nil
}

func (j *job[S]) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(S); ok {
		j.spec.Set(spec)
		if !j.begun {
			j.begun = true
			j.self.Go(j.follow)
		}
	}
	return nil
}

func (*job[S]) Stop(context.Context, supervisor.StopReason) error { return nil }

func (j *job[S]) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		spec, _ := j.spec.Get()
		current, outdated := context.WithCancel(ctx)
		go func() {
			defer outdated()
			_, _ = j.spec.Await(current, func(next S) bool { return !j.same(spec, next) }) // Either result ends the run.
		}()
		if err := j.run(current, j.self, spec); err != nil && Sleep(current, specGrace) {
			return err
		}
		<-current.Done()
		Report(j.self, messages.Status{})
	}
	return nil
}
