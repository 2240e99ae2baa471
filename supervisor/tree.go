package supervisor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
)

// Tree is a running tree of actors. Its methods are safe in any goroutine.
type Tree struct {
	system      *actor.ActorSystem
	hook        *actor.PID
	crashReason StopReason
	started     chan struct{}
	done        chan struct{}

	mu     sync.Mutex // guards every node and child
	root   *child
	byPath map[string]*child
	err    error
}

// Options are the optional parts of a tree.
type Options struct {
	// OnEvent gets every event, in order, on a goroutine of its own. A slow one
	// holds up no actor, but [Tree.Done] waits for it.
	OnEvent func(Event)
	// CrashReason is what the workers are told when the root crashes: by default
	// ReasonShutdown, or ReasonRestart if something will start a new tree.
	CrashReason StopReason
	// Logger gets protoactor's log, and panics of OnEvent. Nil discards them.
	Logger *slog.Logger
}

// Start runs a tree and returns when its root has started. If the root crashes
// or ctx ends before that, it stops what has started and returns the cause. The
// context has no hold on the tree afterwards.
func Start(ctx context.Context, root Spec, options Options) (*Tree, error) {
	root, err := root.normalized()
	if err != nil {
		return nil, err
	}
	logger := options.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	t := &Tree{
		system: newSystem(logger), root: &child{spec: root}, crashReason: cmp.Or(options.CrashReason, ReasonShutdown),
		started: make(chan struct{}), done: make(chan struct{}),
	}
	t.byPath = map[string]*child{"": t.root}
	t.hook = t.system.Root.Spawn(hookProps(options.OnEvent, logger))

	t.mu.Lock()
	n := newNode(t, nil, t.root)
	n.pid = t.system.Root.Spawn(n.props())
	t.mu.Unlock()

	select {
	case <-t.started:
		return t, nil
	case <-t.done:
		if t.hasStarted() || t.Err() == nil {
			return t, nil
		}
		return nil, t.Err()
	case <-ctx.Done():
		_ = t.Stop(context.WithoutCancel(ctx), ReasonShutdown) // fails only when its context ends
		return nil, context.Cause(ctx)
	}
}

func (t *Tree) hasStarted() bool {
	select {
	case <-t.started:
		return true
	default:
		return false
	}
}

func newSystem(logger *slog.Logger) *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }))
	// A message to an actor that has ended is normal here. Logging it would also
	// start a throttle goroutine that outlives the tree.
	system.EventStream = eventstream.NewEventStream()
	// The registry has 32,768 shards that each keep their memory once used, so every
	// restart would cost some. One bucket's 32 will do, and no tree addresses what the others hold.
	buckets := system.ProcessRegistry.LocalPIDs.LocalPIDs
	for i := range buckets {
		buckets[i] = buckets[0]
	}
	return system
}

func hookProps(onEvent func(Event), logger *slog.Logger) *actor.Props {
	return actor.PropsFromFunc(func(ctx actor.Context) {
		switch msg := ctx.Message().(type) {
		case Event:
			if onEvent == nil {
				return
			}
			guard(func() error { onEvent(msg); return nil }, func(err error) {
				if err != nil {
					logger.Error("the event hook failed", "error", err)
				}
			})
		case step:
			ctx.Stop(ctx.Self())
			msg()
		}
	})
}

// Stop stops the tree in order and waits for that. If ctx ends first, the stop
// goes on in the background. Only the first call's reason counts.
func (t *Tree) Stop(ctx context.Context, reason StopReason) error {
	t.mu.Lock()
	t.stopRoot(reason)
	t.mu.Unlock()
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Done is closed when every actor has stopped and the last event has been handled.
func (t *Tree) Done() <-chan struct{} { return t.done }

// Err returns the crash of the root, if there was one.
func (t *Tree) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// emit stamps an event and gives it to the hook.
func (t *Tree) emit(event Event) Event {
	event.Time = time.Now()
	t.system.Root.Send(t.hook, event)
	return event
}

func (t *Tree) stopRoot(reason StopReason) {
	if n := t.root.node; n != nil && t.root.state != Stopping {
		t.root.reason = reason
		t.root.enter(Stopping)
		n.post(func() { n.stop(reason) })
	}
}

func (t *Tree) rootStarted() {
	if t.root.state == Starting {
		t.root.enter(Running)
		t.emit(Event{Kind: Started})
		close(t.started)
	}
}

func (t *Tree) rootExited(cause error) {
	if t.root.state != Stopping && !errors.Is(cause, ErrDone) {
		t.err, t.root.lastError = cause, cause
		t.emit(Event{Kind: Crashed, Err: cause})
		t.stopRoot(t.crashReason)
	}
	t.stopRoot(ReasonShutdown)
}

func (t *Tree) rootStopped(problem error) {
	t.root.node = nil
	t.root.enter(Exited)
	if t.err != nil {
		t.root.enter(Failed)
	}
	t.emit(Event{Kind: Stopped, Reason: t.root.reason, Err: problem})
	t.system.Root.Send(t.hook, step(func() { close(t.done) }))
}
