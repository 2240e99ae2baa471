package engine

import (
	"context"
	"time"

	"example.com/rd/actors/internal/lib/dockercontext"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// contextTimeout limits the wait for another program's lock on the Docker client's folder.
const contextTimeout = 10 * time.Second

// contextAction is what to do with the instance's Docker context.
type contextAction int

const (
	keepContext contextAction = iota
	addContext
	deselectContext
	removeContext
)

var contextActions = map[contextAction]func(dockercontext.Context, context.Context) error{
	addContext: dockercontext.Context.Add, deselectContext: dockercontext.Context.Deselect, removeContext: dockercontext.Context.Remove,
}

// contextUpdate has a generation so that each request repairs a context that was changed meanwhile.
type contextUpdate struct {
	action     contextAction
	generation int64
}

// contextUpdated reports an update that was tried. A failure is only a warning, as Docker works without the context.
type contextUpdated struct {
	contextUpdate
	warnings []string
}

func contextUpdateFor(spec messages.EngineSpec, ready control.Condition) contextUpdate {
	update := contextUpdate{generation: ready.ObservedGeneration}
	switch {
	case spec.Deleted:
		update.action = removeContext
	case !spec.Running || spec.Settings.Engine.Name != config.Moby:
		update.action = deselectContext
	case ready.Status == control.True:
		update.action = addContext
	}
	return update
}

// updateContext starts an update, unless one is in progress.
func (w *worker) updateContext(update contextUpdate) {
	if w.updatingContext {
		return
	}
	w.updatingContext = true
	w.self.Go(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, contextTimeout)
		defer cancel()
		result := contextUpdated{contextUpdate: update}
		if err := contextActions[update.action](dockercontext.Of(w.paths), ctx); err != nil {
			result.warnings = []string{err.Error()}
		}
		w.self.Send(result)
		return nil
	})
}
