// Package backend declares the types that package lima shares with its back ends.
package backend

import (
	"context"
	"net"
	"reflect"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/rd/config"
	"example.com/rd/supervisor/process"
)

// PowerOffTimeout is how long a guest has to shut down before it is killed.
const PowerOffTimeout = 60 * time.Second

// Hardware is the settings that cannot change without a reboot.
type Hardware struct {
	CPUs     int           `json:"cpus"`
	Memory   config.Size   `json:"memory"`
	Disk     config.Size   `json:"disk"`
	Accel    config.Accel  `json:"accel"`
	Outbound bool          `json:"outbound"`
	Mounts   config.Mounts `json:"mounts,omitempty"`
	// Image is empty for auto, as in the record of a guest that an rd without vm.image booted.
	Image string `json:"image,omitempty"`
	// RebootedAt differs for each reboot that was asked for.
	RebootedAt int64 `json:"rebootedAt"`
}

// HardwareFor picks the hardware out of the settings.
func HardwareFor(s config.Settings, rebootedAt int64) Hardware {
	h := Hardware{
		CPUs: s.VM.CPUs, Memory: s.VM.Memory, Disk: s.VM.Disk, Accel: s.VM.Accel,
		Outbound: s.Network.Outbound, Mounts: s.Mounts, RebootedAt: rebootedAt,
	}
	if s.VM.Image != config.Auto {
		h.Image = s.VM.Image
	}
	return h
}

// Equal reports whether a guest can go from one to the other without a reboot.
func (h Hardware) Equal(other Hardware) bool { return reflect.DeepEqual(h, other) }

// Preparation says what to prepare for a boot.
type Preparation struct {
	Hardware Hardware
	// Settings are those that the hardware is from.
	Settings config.Settings
	// RebuildSystem replaces the system disk, unless a guest is running on it.
	RebuildSystem bool
	// Stage is called with the name of each slow step.
	Stage func(string)
	// Warn is called with each loss that the user should know of.
	Warn func(string)
}

// Prepared describes a VM for which a hostagent can start.
type Prepared struct {
	// Adopting says that a guest is running already.
	Adopting bool
	// Resuming says that a saved guest will be resumed. ColdBecause is why a saved one was discarded instead.
	Resuming    bool
	ColdBecause string
	Login       *ssh.ClientConfig
	Shares      config.Shares
	Warnings    []string
}

// Machine is one run of a VM's process. It outlives the hostagent that started it.
type Machine struct {
	Process  process.Identity
	Hardware Hardware
	Handle
}

// Handle is what can be done with a machine while it runs.
type Handle interface {
	// SSHAddress returns the address of the guest's SSH server on the host.
	SSHAddress() string
	// Watch reports each change in the guest, and returns nil when ctx or the process ends.
	// For a guest that cannot recover it returns an *Ended, and the caller must kill the process.
	Watch(ctx context.Context, report func(GuestState)) error
	// ServeDNS relays the DNS queries of a guest that is up, and returns nil when ctx ends. It fails if the relay
	// does, or if the guest keeps refusing the relay's port. It waits for a guest that is busy, paused or being saved.
	ServeDNS(ctx context.Context) error
	// NewHostForwards returns forwards of which none is open yet.
	NewHostForwards() HostForwards
}

// HostForwards reach the guest's TCP ports without SSH, whose ciphers are slow on an emulated
// processor. Any user of the host can connect to a forward. The methods are safe for concurrent use.
type HostForwards interface {
	// Dial connects to a port on the guest's network address. It fails quickly, so that the caller can use SSH instead.
	Dial(ctx context.Context, port uint16) (*net.TCPConn, error)
	// RemoveUnused removes each forward that is no longer used, an earlier owner's too, until ctx ends.
	RemoveUnused(ctx context.Context)
}

// GuestState is what the hypervisor knows of its guest.
type GuestState struct {
	// Up means that the guest has booted far enough to accept SSH.
	Up bool
	// DiskFull means that it is paused until the host has free space.
	DiskFull bool
}

// Ended is the error for a guest that has crashed or powered off, or whose process has.
type Ended struct {
	Cause string
	// Console holds the last lines that the guest printed.
	Console []string
	// Panic holds the kernel's report, if that is why the guest ended.
	Panic []string
}

func (e *Ended) Error() string { return e.Cause }

// PanicReport returns Panic, for the history.
func (e *Ended) PanicReport() []string { return e.Panic }
