package messages

import (
	"context"

	"example.com/rd/config"
	"example.com/rd/messages/control"
)

// Engine is the actor's name.
const Engine = "engine"

// EngineSpec goes from the app to the engine.
type EngineSpec struct {
	Generation int64
	Running    bool
	// Deleted says that the VM is being deleted, or does not exist.
	Deleted bool
	Guest   Guest
	// Settings change only with the generation.
	Settings config.Settings
}

// Same reports whether two specs describe the same desired state.
func (s EngineSpec) Same(other EngineSpec) bool {
	return s.Generation == other.Generation && s.Running == other.Running && s.Deleted == other.Deleted && s.Guest == other.Guest
}

// EngineStatus goes from the engine to the app.
type EngineStatus struct {
	Status
	Ready control.Condition
	Swarm SwarmPreparer
}

// SwarmPreparer prepares the engine for a request that makes or joins a swarm. It is safe in any goroutine.
type SwarmPreparer interface {
	// AllowSwarm returns once dockerd accepts a swarm, which it does until ctx ends and then for as long as it is in one.
	AllowSwarm(ctx context.Context) error
}
