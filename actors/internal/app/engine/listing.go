package engine

import (
	"context"
	"time"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// listTimeout bounds the wait for another program's lock on the Docker client's folder.
const listTimeout = 10 * time.Second

// presence is how the engine stands among the user's Docker contexts.
type presence int

const (
	unchanged presence = iota
	offered
	withdrawn
	removed
)

// listing has a generation so that each request mends what has been undone.
type listing struct {
	presence   presence
	generation int64
}

// listed reports a listing that has been tried. A failure is only a warning, as Docker works without the context.
type listed struct {
	listing
	warnings []string
}

func listingFor(spec messages.EngineSpec, ready control.Condition) listing {
	l := listing{generation: ready.ObservedGeneration}
	switch {
	case spec.Deleted:
		l.presence = removed
	case !spec.Running || spec.Settings.Engine.Name != config.Moby:
		l.presence = withdrawn
	case ready.Status == control.True:
		l.presence = offered
	}
	return l
}

// list makes one change at a time.
func (e *Engine) list(due listing) {
	if e.listing {
		return
	}
	e.listing = true
	change := map[presence]func(context.Context) error{offered: e.Context.Offer, withdrawn: e.Context.Withdraw, removed: e.Context.Remove}[due.presence]
	e.self.Go(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		result := listed{listing: due}
		if err := change(ctx); err != nil {
			result.warnings = []string{err.Error()}
		}
		e.self.Send(result)
		return nil
	})
}
