// Package messages holds what rd's actors send each other. A parent sends a child
// its whole desired state as a Spec, and a child reports its whole Status.
//
// It is rd's own wiring and may change in any release. Other programs use its
// subpackage control.
package messages

import (
	"strings"

	"example.com/rd/config"
	"example.com/rd/messages/control"
)

// The names of the actors.
const (
	Root          = "root"
	Control       = "control"
	ConfigWatcher = "config-watcher"
	App           = "app"
	DockerProxy   = "docker-proxy"
	VM            = "vm"
	LogRotator    = "log-rotator"
	Hostagent     = "hostagent"
	SSHForwarder  = "ssh-forwarder"
	Engine        = "engine"
	Ports         = "ports"
	FileEvents    = "file-events"
	Upkeep        = "upkeep"
	Kubernetes    = "kubernetes"
	Processes     = "processes"
)

// IsOwn is false of the user's processes. A request must not retry those before
// their parent knows of it, as it may be the one that stops or replaces them.
func IsOwn(path string) bool { return !strings.HasPrefix(path, Processes+"/") }

// Change is a kind of request to the app.
type Change string

// The changes that can be asked for.
const (
	Start  Change = "start"
	Stop   Change = "stop"
	Reboot Change = "restart"
	Delete Change = "delete"
	Check  Change = "check"
	Reload Change = "reload"
)

// Request asks the app for a change. Reply must have room for one Reply.
type Request struct {
	Change Change
	Reply  chan<- Reply
}

// Reply carries the generation that a request became, or why it was refused.
type Reply struct {
	Generation int64
	Err        error
}

// AppStatus goes from the app to the root, and on to control.
type AppStatus struct {
	Status control.Status
	// SettingsText is the rd.toml that is in force.
	SettingsText string
	// Processes is for the root to pass on. The root itself follows its Limits.
	Processes ProcessesSpec
}

// Edited goes from the config-watcher to the root, and on to the app.
type Edited struct {
	// Data is what rd.toml held while it was quiet.
	Data []byte
}

// ProcessesSpec goes from the app, by way of the root, to the actor of the user's processes.
type ProcessesSpec struct {
	Generation int64
	Running    bool
	Processes  config.Processes
	Services   Services
	// KubernetesEnabled says that a process that waits for it does not wait in vain.
	KubernetesEnabled bool
	Limits            config.Supervisor
}

// Services says which of config.NeedsEngine and config.NeedsKubernetes are ready.
type Services map[string]bool

// ProcessesStatus goes back the same way. While that actor is down, the root speaks for it.
type ProcessesStatus struct {
	// Generation is NoGeneration until the actor has had a spec.
	Generation int64
	// Services are those of the spec that it has acted on.
	Services Services
	// Stage is what is under way, or empty.
	Stage string
	// Alive says that some process may be running, and Stopping that one is on its way out.
	Alive, Stopping bool
	// Failure is why the actor is parked, or empty.
	Failure  string
	Warnings []string
}

// NoGeneration is older than any.
const NoGeneration = -1

// VMSpec goes from the app to the vm.
type VMSpec struct {
	Generation int64
	Running    bool
	// RebootedAt is the generation of the latest reboot. A guest from before it is replaced.
	RebootedAt int64
	// RebuildAt is the generation of the latest reboot that is to replace the system disk, or 0.
	RebuildAt int64
	// DeleteAt is the generation of a deletion that is not yet confirmed, or 0.
	DeleteAt int64
	// StayAwake says that the guest has work which neither it nor a client shows.
	StayAwake bool
	Settings  config.Settings
}

// VMStatus goes from the vm to the app.
type VMStatus struct {
	Generation       int64
	Created, Running control.Condition
	// Guest is nil unless it is connected.
	Guest  Guest
	Shares config.Shares
	// DeletedAt confirms a DeleteAt.
	DeletedAt int64
	// Failure is why the vm has given up on this generation, or empty.
	Failure  string
	Warnings []string
}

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

// Same reports whether two specs ask for the same.
func (s EngineSpec) Same(other EngineSpec) bool {
	return s.Generation == other.Generation && s.Running == other.Running && s.Deleted == other.Deleted && s.Guest == other.Guest
}

// ServiceSpec goes from the app to ports, file-events and upkeep, which serve the engine's containers.
type ServiceSpec struct {
	Generation int64
	Running    bool
	// Guest is nil until the engine has answered over it or given up, so that a boot has the processors to itself.
	Guest        Guest
	Engine       config.EngineName
	BindAddress  string
	Shares       config.Shares
	ClusterPorts []ClusterPort
}

// SameGuest is for an actor that follows only the connection.
func (s ServiceSpec) SameGuest(other ServiceSpec) bool { return s.Guest == other.Guest }

// FileEventsStatus goes from file-events to the app.
type FileEventsStatus struct {
	Warnings []string
}

// UpkeepStatus goes from upkeep to the app.
type UpkeepStatus struct {
	// Disk is nil until it has been measured.
	Disk     *control.Disk
	Warnings []string
}

// EngineStatus goes from the engine to the app.
type EngineStatus struct {
	Ready control.Condition
	// Guest is the one that Ready is about.
	Guest Guest
	// Blocked means that waiting will not help.
	Blocked  bool
	Warnings []string
}

// HealthCheckHeader marks a Docker request of rd's own, which does not keep the VM awake.
const HealthCheckHeader = "Rd-Health-Check"

// ProxySpec goes from the app to the docker-proxy. With no guest and no refusal, clients are held.
type ProxySpec struct {
	Guest    Guest
	Shares   config.Shares
	SSHAgent string
	// While Publisher is nil, a container's start is held, unless Unpublished says that none is coming.
	Publisher   Publisher
	Unpublished bool
	// Refusal is what to tell clients at once if no engine is there, as none is coming.
	Refusal string
}
