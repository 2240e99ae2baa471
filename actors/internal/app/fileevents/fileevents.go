// Package fileevents is the actor that tells watchers in containers of what changes on the host.
// A share carries no such events by itself.
//
// It receives a ServiceSpec and reports a Status. It watches only what running containers
// bind. A crash of it costs the events of that moment.
package fileevents

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/actors/internal/lib/helper"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// gather is how long events are collected, so that the several of one save become one.
	gather = 50 * time.Millisecond
	// maxPending is how many changed paths may wait for the guest. Further ones are dropped.
	maxPending = 10_000
)

// Relay is the actor's worker.
type Relay struct {
	self *supervisor.Self
	spec latest.Value[messages.ServiceSpec]
}

// Start implements supervisor.Worker.
func (r *Relay) Start(_ context.Context, self *supervisor.Self) error {
	r.self = self
	self.Go(func(ctx context.Context) error {
		r.spec.Follow(ctx, messages.ServiceSpec.SameGuest, func(ctx context.Context, spec messages.ServiceSpec) {
			if len(spec.Shares) > 0 {
				helper.Keep(ctx, spec.Guest, "file-events.pl", func(ctx context.Context, pipes io.ReadWriter) { r.relay(ctx, pipes, spec.Shares) })
			}
		})
		return nil
	})
	return nil
}

// Receive implements supervisor.Worker.
func (r *Relay) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ServiceSpec); ok {
		r.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Relay) Stop(context.Context, supervisor.StopReason) error { return nil }

func (r *Relay) relay(ctx context.Context, pipes io.ReadWriter, shares config.Shares) {
	bound, batches := make(chan []string), make(chan []string)
	defer close(batches)
	go func() {
		defer close(bound)
		for configs := range guestscript.Blocks(pipes) {
			select {
			case bound <- boundPaths(configs, shares):
			case <-ctx.Done():
			}
		}
	}()
	go func() {
		for batch := range batches {
			_, _ = io.WriteString(pipes, strings.Join(batch, "\x00")+"\x00") // the reader sees a failure too
		}
	}()

	var w watcher
	defer w.close()
	defer actor.Report(r.self, messages.Status{})
	var (
		pending  []string
		isQueued = map[string]bool{}
		gathered <-chan time.Time
		send     chan<- []string
		warned   error
	)
	for {
		select {
		case paths, open := <-bound:
			if !open {
				return
			}
			w.setRoots(paths)
		case event := <-w.events():
			for _, path := range w.changed(event) {
				if len(pending) == 0 {
					gathered = time.After(gather)
				}
				if !isQueued[path] && len(pending) < maxPending {
					pending, isQueued[path] = append(pending, path), true
				}
			}
		case <-w.overflows(): //nolint:errcheck // the next change gets through again
		case <-gathered:
			send = batches
		case send <- pending:
			pending, isQueued, send = nil, map[string]bool{}, nil
		}
		if (w.problem == nil) != (warned == nil) {
			warned = w.problem
			actor.Report(r.self, statusFor(warned))
		}
	}
}

func statusFor(problem error) (status messages.Status) {
	if problem != nil {
		status.Warnings = []string{fmt.Sprintf("containers miss some changes of the host's files: %v", problem)}
	}
	return status
}

// boundPaths reads containers' OCI configurations, which both engines write.
func boundPaths(configs []string, shares config.Shares) (paths []string) {
	for _, text := range configs {
		var container struct{ Mounts []struct{ Source string } }
		_ = json.Unmarshal([]byte(text), &container) // one that is half written is of a container that has ended
		for _, mount := range container.Mounts {
			if source := filepath.Clean(mount.Source); filepath.IsAbs(source) && shares.Contains(source) {
				paths = append(paths, source)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
