package messages

import (
	"net/netip"

	"example.com/rd/config"
	"example.com/rd/messages/control"
)

// Kubernetes is the actor's name.
const Kubernetes = "kubernetes"

// KubernetesSpec goes from the app to the kubernetes actor. All but Guest changes only with the generation.
type KubernetesSpec struct {
	Generation int64
	Running    bool
	// Deleted says that the VM is being deleted, or does not exist.
	Deleted     bool
	Guest       Guest
	Settings    config.Kubernetes
	Engine      config.EngineName
	BindAddress string
	Limits      config.Supervisor
}

// KubernetesStatus goes back. With a Failure, an earlier version may be ready all the same.
type KubernetesStatus struct {
	Status
	Finding Finding
	// Idle says that nothing is left for the actor to do or undo.
	Idle bool
	// Ports are for the ports actor to open. Forwards has the API's port, which is open already.
	Ports []ClusterPort
}

// ClusterPort is a port that a service wants at network.bindAddress.
type ClusterPort struct {
	Protocol control.Protocol
	Port     uint16
	Target   netip.AddrPort
	// Service and ServicePort are for people.
	Service     string
	ServicePort uint16
}
