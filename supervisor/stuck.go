package supervisor

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"
)

// StuckError is the crash of a worker that stayed in Receive past its [Spec.ReceiveTimeout].
type StuckError struct {
	// MessageType is the Go type of the message that it was handling.
	MessageType string
	Timeout     time.Duration
	// Stack is the trace of the goroutine that is stuck.
	Stack string
}

func (e *StuckError) Error() string {
	return fmt.Sprintf("stuck for %v while handling a %s", e.Timeout, e.MessageType)
}

// stuckChecks divides a ReceiveTimeout into several waits, so that one pause of the whole process cannot use it up.
const stuckChecks = 4

// receive gives a message to the worker, and crashes the actor if that takes longer than its ReceiveTimeout.
func (r *runner) receive(msg Message) (err error) {
	timeout := r.receiveTimeout
	if timeout == 0 {
		return r.worker.Receive(msg)
	}
	label, returned := fmt.Sprintf("%p", r), make(chan struct{})
	defer close(returned)
	defer time.AfterFunc(timeout/stuckChecks, func() {
		for range stuckChecks - 1 {
			select {
			case <-returned:
				return
			case <-time.After(timeout / stuckChecks):
			}
		}
		r.stuck.Store(true)
		r.exitOn(&StuckError{MessageType: fmt.Sprintf("%T", msg), Timeout: timeout, Stack: stackOfReceive(label)})
	}).Stop()
	// Go has no handle on a goroutine, but its profile shows labels.
	pprof.Do(context.Background(), pprof.Labels("actor", label), func(context.Context) { err = r.worker.Receive(msg) })
	return err
}

// stackOfReceive picks, of the goroutines with a label, the one that is in a Receive. Tasks inherit the label too.
func stackOfReceive(label string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes every write.
	for trace := range strings.SplitSeq(profile.String(), "\n\n") {
		_, frames, labelled := strings.Cut(trace, fmt.Sprintf("%q}\n", label))
		if labelled && strings.Contains(frames, "runtime/pprof.Do") {
			return frames
		}
	}
	return ""
}
