// Package lima is the only code that knows Lima and QEMU. It creates, boots,
// watches, stops and deletes one instance. Every method that changes something
// needs the daemon's lock.
//
// It is rd's own wiring and may change in any release.
package lima

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"golang.org/x/crypto/ssh"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/config/procrecord"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/board"
	"example.com/rd/lima/internal/hosttool"
	"example.com/rd/supervisor/process"
)

// Instance is one VM's files and processes. It holds no state of its own.
type Instance struct {
	paths paths.Paths
}

// Open returns the instance at paths. It creates nothing. Lima finds its home in
// the environment, so a process can open only one.
func Open(paths paths.Paths) *Instance {
	_ = os.Setenv("LIMA_HOME", paths.LimaHome) // fails only on a NUL, which no path holds
	return &Instance{paths: paths}
}

// Hardware is what cannot change without a reboot.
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

// Equal reports whether a guest with the one can stand for the other.
func (h Hardware) Equal(other Hardware) bool { return reflect.DeepEqual(h, other) }

// plan is all that the hostagent needs to boot a guest.
type plan struct {
	Hardware Hardware `json:"hardware"`
	// Keys identifies the SSH keys. A guest that was given others is out of reach.
	Keys     string         `json:"keys"`
	Emulated bool           `json:"emulated"`
	Warning  string         `json:"warning,omitempty"`
	Sharing  config.Sharing `json:"sharing,omitzero"`
}

func (p plan) prepared(login *ssh.ClientConfig, adopting bool) Prepared {
	prepared := Prepared{Adopting: adopting, Login: login, Shares: p.Sharing.Shares, Warnings: p.Sharing.Warnings}
	if p.Warning != "" {
		prepared.Warnings = append([]string{p.Warning}, p.Sharing.Warnings...)
	}
	return prepared
}

// Preparation is what Prepare is to do.
type Preparation struct {
	Hardware Hardware
	// Settings are those that the hardware is from.
	Settings config.Settings
	// RebuildSystem replaces the system disk, unless a guest is running on it.
	RebuildSystem bool
	// Stage is told what takes time.
	Stage func(string)
}

// Prepared is an instance for which a hostagent can start.
type Prepared struct {
	// Adopting says that a guest is running already.
	Adopting bool
	// Resuming says that a saved guest will go on. ColdBecause is why one that was saved will not.
	Resuming    bool
	ColdBecause string
	Login       *ssh.ClientConfig
	Shares      config.Shares
	Warnings    []string
}

// Prepare creates or mends whatever a boot needs. A running guest is left for
// adoption if it has this hardware, and is powered off otherwise.
func (i *Instance) Prepare(ctx context.Context, p Preparation) (Prepared, error) {
	if err := i.recover(); err != nil {
		return Prepared{}, err
	}
	if err := errors.Join(i.CheckOwner(), i.CheckHost(p.Settings)); err != nil {
		return Prepared{}, err
	}
	keys, err := i.ensureKeys()
	if err != nil {
		return Prepared{}, fmt.Errorf("making the SSH keys: %w", err)
	}
	machine, err := i.Machine()
	if err != nil {
		return Prepared{}, err
	}
	if machine.QEMU.Alive() {
		if !machine.ending && machine.plan.Hardware.Equal(p.Hardware) && machine.plan.Keys == keys.fingerprint() {
			return machine.plan.prepared(keys.login(), true), errors.Join(i.discardSaved(), i.publish(ctx, machine.plan))
		}
		p.Stage("powering off the previous guest")
	}
	if err := i.halt(ctx); err != nil {
		return Prepared{}, err
	}

	if err := i.ensureDisks(ctx, p); err != nil {
		return Prepared{}, err
	}
	next := plan{Hardware: p.Hardware, Keys: keys.fingerprint()}
	if next.Emulated, next.Warning, err = i.chooseAccel(ctx, p); err != nil {
		return Prepared{}, err
	}
	next.Sharing = p.Hardware.Mounts.Share(i.paths)
	prepared := next.prepared(keys.login(), false)
	if prepared.Resuming, prepared.ColdBecause, err = i.vetSaved(ctx, next, p.Settings.VM.FastStart); err != nil {
		return Prepared{}, err
	}
	return prepared, i.publish(ctx, next)
}

// publish writes what the hostagent reads.
func (i *Instance) publish(ctx context.Context, p plan) error {
	if err := i.ensureLimaInstance(ctx, p.Hardware); err != nil {
		return err
	}
	if written, err := store.Read[plan](i.paths.BootPlan()); err == nil && reflect.DeepEqual(written, p) {
		return nil
	}
	return store.Write(i.paths.BootPlan(), p)
}

// CheckHost names the host programs that the next boot needs and lacks.
func (i *Instance) CheckHost(s config.Settings) error {
	if err := config.CheckPlatform(); err != nil {
		return err
	}
	tools := []hosttool.Tool{board.This.QEMU, hosttool.SSH}
	if order := i.order(s); !order.FilledBy(i.paths.System()) {
		tools = append(tools, order.Tools()...)
	}
	if !i.Created() && !slices.Contains(tools, hosttool.Mke2fs) {
		tools = append(tools, hosttool.Mke2fs)
	}
	return hosttool.Require(tools...)
}

// recover ends what a daemon that died may have left half done.
func (i *Instance) recover() error {
	return errors.Join(procrecord.Kill[process.Identity](i.paths.HostagentRecord()), procrecord.Kill[process.Identity](i.paths.ProbeRecord()), i.finishIntent())
}

// Halt leaves no process of the instance. At ctx's deadline it cuts the guest's
// power; if ctx is cancelled, it leaves the rest to the next call.
func (i *Instance) Halt(ctx context.Context) error {
	if err := i.halt(ctx); err != nil {
		return err
	}
	i.endSleep()
	return nil
}

func (i *Instance) halt(ctx context.Context) error {
	if err := errors.Join(i.recover(), i.powerOff(ctx)); err != nil {
		return err
	}
	for c := range channelCount {
		if err := store.Remove(i.paths.QEMUSocket(int(c))); err != nil {
			return err
		}
	}
	return errors.Join(store.Remove(i.paths.HostagentSocket()), store.Remove(i.paths.NewSocket()), store.Remove(i.paths.QEMURecord()))
}

// Delete halts the instance and removes its disks, its keys and Lima's folder.
func (i *Instance) Delete(ctx context.Context) error {
	if err := i.CheckOwner(); err != nil {
		return err
	}
	if err := i.halt(ctx); err != nil {
		return err
	}
	if err := errors.Join(i.discardSaved(), store.Remove(i.paths.DisksRecord())); err != nil {
		return err
	}
	for _, f := range []folder{disksFolder, limaFolder} {
		if err := i.destroy(ctx, f); err != nil {
			return err
		}
	}
	var problems error
	for _, path := range []string{
		i.paths.UserKey(), i.paths.UserKey() + ".pub", i.paths.HostKey(), i.paths.BootPlan(), i.paths.AccelRecord(),
	} {
		problems = errors.Join(problems, store.Remove(path))
	}
	// These stay if they hold anything that is not ours.
	_ = os.Remove(i.paths.Keys())
	_ = os.Remove(i.paths.LimaHome)
	return problems
}
