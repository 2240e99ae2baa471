package supervisor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// Worker is the code of an actor. Its methods are called one at a time, so its
// fields need no lock unless a task shares them.
//
// An error or a panic from Start, Receive or a task is a crash, after which no
// more messages arrive. [ErrDone] ends the actor in the same way but is no crash.
//
// A stop cancels the tasks, waits for them, and calls Stop. If that is not over
// by the spec's StopTimeout, Stop's context is cancelled and the functions given
// to [Self.Defer] run. Go cannot kill a goroutine, so a worker that is still
// busy 2 seconds later is abandoned: the tree goes on without it and drops
// whatever it sends.
type Worker interface {
	// Start returns when the worker is ready; later siblings wait for that. Its
	// context is that of the tasks.
	Start(ctx context.Context, self *Self) error
	// Receive handles a message, or an [Event] about one of the actor's
	// children. It must not block: slow work belongs in [Self.Go].
	Receive(msg Message) error
	// Stop follows Start once, whether or not that succeeded, unless the worker is stuck.
	// Its error is reported in the [Stopped] event and changes nothing else.
	Stop(ctx context.Context, reason StopReason) error
}

// Message is whatever actors agree to send each other.
type Message any

// StopReason tells a worker whether a successor follows it.
type StopReason string

const (
	// ReasonShutdown means that nothing follows.
	ReasonShutdown StopReason = "shutdown"
	// ReasonRestart means that a successor follows, unless a shutdown overtakes it.
	ReasonRestart StopReason = "restart"
	// ReasonParked means that a successor follows only if someone asks for one.
	ReasonParked StopReason = "parked"
)

var (
	// ErrDone is what a worker or task returns to end its actor without a crash.
	ErrDone = errors.New("finished")
	// ErrKilled is the crash that [Tree.Kill] causes.
	ErrKilled = errors.New("killed on request")
	// ErrTooManyRestarts wraps the crash that went past an [Intensity].
	ErrTooManyRestarts = errors.New("too many restarts")
	// ErrStopTimeout reports a worker that did not stop within its StopTimeout.
	ErrStopTimeout = errors.New("did not stop in time")
	// ErrNotFound reports a path that names no actor.
	ErrNotFound = errors.New("no such actor")
	// ErrNotRunning reports an actor that is down or stopping.
	ErrNotRunning = errors.New("not running")
	// ErrExists reports a name that a sibling already has.
	ErrExists = errors.New("a sibling has the same name")
	// ErrRoot reports a request that needs a supervisor, made of the root.
	ErrRoot = errors.New("the root has no supervisor")
)

// PanicError is the crash that a panic causes.
type PanicError struct {
	// Value is the argument of panic, as text.
	Value string
	// Stack is the trace of the goroutine that panicked.
	Stack string
}

func (e *PanicError) Error() string { return "panic: " + e.Value }

// guard runs a caller's code and hands its outcome to done, also when it
// panics or calls runtime.Goexit.
func guard(code func() error, done func(error)) {
	err := errors.New("the goroutine exited")
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: fmt.Sprint(value), Stack: string(debug.Stack())}
		}
		done(err)
	}()
	err = code()
}

// Task returns a worker that runs one function until it returns or its context
// is cancelled. A nil result counts as [ErrDone].
func Task(run func(ctx context.Context) error) func() Worker {
	return func() Worker { return taskWorker(run) }
}

type taskWorker func(ctx context.Context) error

func (run taskWorker) Start(_ context.Context, self *Self) error {
	self.Go(func(ctx context.Context) error {
		if err := run(ctx); err != nil {
			return err
		}
		return ErrDone
	})
	return nil
}

func (taskWorker) Receive(Message) error                  { return nil }
func (taskWorker) Stop(context.Context, StopReason) error { return nil }
