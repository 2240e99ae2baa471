package messages

import (
	"strings"

	"example.com/rd/config"
)

// Processes is the actor's name.
const Processes = "processes"

// IsOwn reports whether an actor is one of rd's, and not a process of the user's. A request must not
// retry the user's before their parent knows of it, as that request may stop or replace them.
func IsOwn(path string) bool { return !strings.HasPrefix(path, Processes+"/") }

// ProcessesSpec goes from the app, by way of the root, to the actor of the user's processes.
type ProcessesSpec struct {
	Generation int64
	Running    bool
	Processes  config.Processes
	Services   Services
	// KubernetesEnabled says whether a process that needs the cluster can ever start.
	KubernetesEnabled bool
	Limits            config.Supervisor
}

// Services says which of config.NeedsEngine and config.NeedsKubernetes are ready.
type Services map[string]bool

// ProcessesStatus goes back the same way. While the actor is down, the root sends one with
// NoGeneration, and with a Failure if the actor is parked.
type ProcessesStatus struct {
	Status
	// Services are those of the spec that it has acted on.
	Services Services
	// Stage is what is under way, or empty.
	Stage string
	// Alive says that some process may be running, and Stopping that one is being stopped.
	Alive, Stopping bool
}
