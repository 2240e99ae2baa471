package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// abandonAfter is how long a worker has, past its StopTimeout, to kill what it owns.
const abandonAfter = 2 * time.Second

// runner is the protoactor that calls one worker.
type runner struct {
	node    *node
	pid     *actor.PID
	mailbox actor.Mailbox
	worker  Worker

	receiveTimeout time.Duration

	ctx    context.Context // of Start and the tasks
	cancel context.CancelFunc
	exited atomic.Bool // it gets no more messages
	stuck  atomic.Bool // its Receive has run past the timeout
	gone   atomic.Bool // it sends no more messages

	mu       sync.Mutex // orders new tasks and clean-ups against the stop
	tasks    sync.WaitGroup
	deferred []func()
	cleaned  bool
}

// envelope keeps a caller's message apart from protoactor's own.
type envelope struct{ msg Message }

func spawnRunner(n *node) *runner {
	r := &runner{node: n, mailbox: actor.Unbounded()(), receiveTimeout: n.record.spec.ReceiveTimeout}
	// Not derived from the parent's: cancelling that would bypass the stop order.
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.pid = n.ctx.Spawn(actor.PropsFromProducer(
		func() actor.Actor { return r },
		actor.WithMailbox(func() actor.Mailbox { return r.mailbox }),
	))
	return r
}

func (r *runner) post(msg Message) { r.node.tree.system.Root.Send(r.pid, msg) }

func (r *runner) Receive(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case *actor.Started:
		guard(r.start, r.exitOn)
	case envelope:
		if !r.exited.Load() && r.ctx.Err() == nil {
			guard(func() error { return r.receive(msg.msg) }, r.exitOn)
		}
	case step:
		msg()
	}
}

func (r *runner) start() error {
	// The node holds the lock until it knows this runner, which Self relies on.
	r.node.tree.mu.Lock()
	spec := r.node.record.spec
	r.node.tree.mu.Unlock()

	r.worker = spec.New()
	if err := r.worker.Start(r.ctx, &Self{runner: r}); err != nil {
		return err
	}
	r.node.post(r.node.workerStarted)
	return nil
}

func (r *runner) exitOn(err error) {
	if err != nil && r.exited.CompareAndSwap(false, true) {
		r.node.post(func() { r.node.exit(err) })
	}
}

// stop ends the worker in the background, and then the node.
func (r *runner) stop(reason StopReason, timeout time.Duration) {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	if r.stuck.Load() {
		timeout = 0 // Stop could only follow the Receive that is stuck.
	}

	go func() {
		deadline, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		limit, giveUp := context.WithTimeout(context.Background(), timeout+abandonAfter)
		defer giveUp()

		idle := inBackground(func() error { r.tasks.Wait(); return nil })
		stopped := newOutcome()
		r.post(step(func() {
			_ = idle.wait(deadline) // Stop runs even beside a task that is stuck
			guard(func() error { return r.callStop(deadline, reason) }, stopped.set)
		}))

		_ = stopped.wait(deadline)
		var late error
		if deadline.Err() != nil {
			late = ErrStopTimeout
		}
		cleaned := inBackground(r.runDeferred)
		problem := errors.Join(late, stopped.wait(limit), cleaned.wait(limit))
		_ = idle.wait(limit)
		r.gone.Store(true)
		r.node.post(func() { r.node.end(problem) })
	}()
}

func (r *runner) callStop(ctx context.Context, reason StopReason) error {
	if r.worker == nil || r.stuck.Load() {
		return nil
	}
	return r.worker.Stop(ctx, reason)
}

func (r *runner) runDeferred() error {
	r.mu.Lock()
	deferred := r.deferred
	r.deferred = nil
	r.cleaned = true
	r.mu.Unlock()

	var problems error
	for _, cleanUp := range slices.Backward(deferred) {
		guard(func() error { cleanUp(); return nil }, func(err error) { problems = errors.Join(problems, err) })
	}
	return problems
}

// outcome is the result of work that may never end.
type outcome struct {
	done chan struct{}
	err  error
}

func newOutcome() *outcome { return &outcome{done: make(chan struct{})} }

func inBackground(work func() error) *outcome {
	o := newOutcome()
	go guard(work, o.set)
	return o
}

func (o *outcome) set(err error) {
	o.err = err
	close(o.done)
}

// wait returns the result, or nil when ctx ends first.
func (o *outcome) wait(ctx context.Context) error {
	select {
	case <-o.done:
		return o.err
	case <-ctx.Done():
		return nil
	}
}
