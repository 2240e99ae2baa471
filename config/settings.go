// Package config reads and edits rd.toml, and names every path on disk.
//
// It is rd's own wiring and may change in any release.
package config

import (
	"runtime"
	"time"

	"github.com/pbnjay/memory"
)

// Settings are the effective contents of rd.toml. schema.go declares each key.
type Settings struct {
	VM         VM
	Network    Network
	Logs       Logs
	Supervisor Supervisor
	Processes  Processes
}

// VM is the [vm] table.
type VM struct {
	CPUs   int
	Memory Size
	Disk   Size
	Accel  Accel
}

// Accel is how the guest's code runs.
type Accel string

// The values of vm.accel.
const (
	AccelAuto     Accel = "auto"
	AccelHardware Accel = "hardware"
	AccelSoftware Accel = "software"
)

// Network is the [network] table.
type Network struct {
	Outbound bool
}

// Logs is the [logs] table.
type Logs struct {
	MaxSize Size
	Keep    int
}

// Supervisor is the [supervisor] table.
type Supervisor struct {
	MaxRestarts int
	Period      time.Duration
}

// Defaults returns the settings of an empty file on this host.
func Defaults() Settings {
	return defaultsFor(runtime.NumCPU(), Size(memory.TotalMemory()))
}

func defaultsFor(hostCPUs int, hostMemory Size) Settings {
	return Settings{
		VM: VM{
			CPUs:   min(max(hostCPUs/2, 2), 8, hostCPUs),
			Memory: min(max(hostMemory/4/GiB*GiB, 2*GiB), 8*GiB, max(hostMemory/2/GiB*GiB, GiB)),
			Disk:   100 * GiB,
			Accel:  AccelAuto,
		},
		Network:    Network{Outbound: true},
		Logs:       Logs{MaxSize: 10 * MiB, Keep: 5},
		Supervisor: Supervisor{MaxRestarts: 5, Period: 5 * time.Minute},
	}
}
