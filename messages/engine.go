package messages

import (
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
}
