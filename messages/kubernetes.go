package messages

import (
	"net/netip"

	"example.com/rd/config"
	"example.com/rd/messages/control"
)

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
}

// KubernetesStatus goes back.
type KubernetesStatus struct {
	// Generation and Guest are those of the spec that the rest is about.
	Generation int64
	Guest      Guest
	Finding    Finding
	// Failure is why waiting will not bring the spec about, or empty. An earlier version may be ready all the same.
	Failure string
	// Idle says that nothing is left for the actor to do or undo.
	Idle bool
	// Ports are for the ports actor to open. Forwards has the API's, which is open already.
	Ports    []ClusterPort
	Forwards []control.Forward
	Warnings []string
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
