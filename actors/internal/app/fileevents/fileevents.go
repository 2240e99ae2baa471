// Package fileevents is the actor that tells file watchers in containers about changes on the host.
// A share carries no such events by itself.
//
// It owns the host's watches, which cover only what running containers bind. It receives a
// ServiceSpec, and reports a Status that warns of missed changes. A crash of it loses the events until its restart.
package fileevents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// debounce is how long events are collected, so that one save gives one event.
	debounce = 50 * time.Millisecond
	// maxPending is how many changed paths may wait for the guest. Further ones are dropped.
	maxPending = 10_000
)

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.FileEvents, actor.Job(messages.ServiceSpec.SameGuest, run))
}

func run(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
	if len(spec.Shares) == 0 {
		return nil
	}
	return guestscript.Run(ctx, spec.Guest, "file-events.pl", func(ctx context.Context, pipes io.ReadWriter) error {
		forwardEvents(ctx, self, pipes, spec.Shares)
		return nil
	})
}

// forwardEvents reads what containers bind from the script, and writes it the paths that change, until the script's output ends.
func forwardEvents(ctx context.Context, self *supervisor.Self, pipes io.ReadWriter, shares config.Shares) {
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
			_, _ = io.WriteString(pipes, strings.Join(batch, "\x00")+"\x00") // A failure also ends the output.
		}
	}()

	var w watcher
	defer w.close()
	var (
		pending   []string
		isQueued  = map[string]bool{}
		debounced <-chan time.Time
		send      chan<- []string
		warned    error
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
					debounced = time.After(debounce)
				}
				if !isQueued[path] && len(pending) < maxPending {
					pending, isQueued[path] = append(pending, path), true
				}
			}
		case err := <-w.errors():
			// After an overflow, the next change gets through again.
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				w.problem = err
			}
		case <-debounced:
			send = batches
		case send <- pending:
			pending, isQueued, send = nil, map[string]bool{}, nil
		}
		if (w.problem == nil) != (warned == nil) {
			warned = w.problem
			actor.Report(self, statusFor(warned))
		}
	}
}

func statusFor(problem error) (status messages.Status) {
	if problem != nil {
		status.Warnings = []string{fmt.Sprintf("containers miss some changes of the host's files: %v", problem)}
	}
	return status
}

// boundPaths returns the shared paths that containers bind. It reads their OCI configurations, which both engines write.
func boundPaths(configs []string, shares config.Shares) (paths []string) {
	for _, text := range configs {
		var container struct{ Mounts []struct{ Source string } }
		_ = json.Unmarshal([]byte(text), &container) // An incomplete one belongs to a container that has ended.
		for _, mount := range container.Mounts {
			if source := filepath.Clean(mount.Source); filepath.IsAbs(source) && shares.Contains(source) {
				paths = append(paths, source)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
