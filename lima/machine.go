package lima

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"example.com/rd/config/paths"
	"example.com/rd/config/procrecord"
	"example.com/rd/config/store"
	"example.com/rd/config/timeouts"
	"example.com/rd/lima/internal/board"
	"example.com/rd/lima/internal/qmp"
	"example.com/rd/supervisor/process"
)

const (
	// PowerOffTimeout is how long a guest has to shut down before its power is cut.
	PowerOffTimeout = 60 * time.Second
	// commandTimeout is how long a brief QMP exchange may take.
	commandTimeout = 10 * time.Second
)

// Machine is a QEMU. It belongs to the instance, and outlives the hostagent that started it.
type Machine struct {
	QEMU    process.Identity
	paths   paths.Paths
	sshPort int
	plan    plan
	// platform is zero for a QEMU of an rd that could not save.
	platform platform
	// dormant says that the guest may be paused or frozen, by a save or since its resume.
	dormant bool
	// afterStop says that it was resumed from a stop, and not from sleep.
	afterStop bool
	// ending says that its power button has been pressed, so it is neither to be adopted nor saved.
	ending bool
}

type machineRecord struct {
	QEMU    procrecord.Record[process.Identity] `json:"qemu"`
	SSHPort int                                 `json:"sshPort"`
	Plan    plan                                `json:"plan"`

	Platform  platform `json:"platform,omitzero"`
	Dormant   bool     `json:"dormant,omitempty"`
	AfterStop bool     `json:"afterStop,omitempty"`
	Ending    bool     `json:"ending,omitempty"`
}

// SSHAddress is where the guest's SSH server is on the host.
func (m Machine) SSHAddress() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(m.sshPort)) }

// Machine returns the latest record, which may be of a QEMU that has gone, or zero.
func (i *Instance) Machine() (Machine, error) {
	path := i.paths.QEMURecord()
	r, err := store.ReadOrZero[machineRecord](path)
	return Machine{
		QEMU: r.QEMU.From(path), paths: i.paths, sshPort: r.SSHPort, plan: r.Plan,
		platform: r.Platform, dormant: r.Dormant, afterStop: r.AfterStop, ending: r.Ending,
	}, err
}

func (i *Instance) note(m Machine) error {
	path := i.paths.QEMURecord()
	return store.Write(path, machineRecord{
		QEMU: procrecord.New(path, m.QEMU), SSHPort: m.sshPort, Plan: m.plan, Platform: m.platform, Dormant: m.dormant, AfterStop: m.afterStop, Ending: m.ending,
	})
}

// launch resumes the saved guest if there is one, as Prepare has vetted that.
func (i *Instance) launch(sshPort int) (*process.Process, error) {
	p, err := store.Read[plan](i.paths.BootPlan())
	if err != nil {
		return nil, err
	}
	qemu, err := board.This.QEMU.Path()
	if err != nil {
		return nil, err
	}
	console, err := i.beginLog(paths.SerialLog)
	if err != nil {
		return nil, err
	}
	console.Close()
	output, err := i.beginLog(paths.QEMULog)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	afterStop := i.SleptAt() == 0
	saved, err := i.takeSaved()
	if err != nil {
		return nil, err
	}
	command := process.Command{
		Args:   append([]string{qemu}, qemuArgs(i.paths, p, sshPort)...),
		Output: output,
		Record: func(id process.Identity) error {
			return i.note(Machine{QEMU: id, sshPort: sshPort, plan: p, platform: i.platformFor(p), dormant: saved != nil, afterStop: saved != nil && afterStop})
		},
	}
	if saved != nil {
		defer saved.Close()
		command.Args, command.Files = append(command.Args, "-incoming", fmt.Sprint("fd:", firstOtherFD)), []*os.File{saved}
	}
	return i.startQEMU(command)
}

// powerOff ends QEMU. A guest that is up shuts down in order. Before that it
// has no container and cannot hear the button, so its power is cut.
func (i *Instance) powerOff(ctx context.Context) error {
	m, err := i.Machine()
	if err != nil {
		return err
	}
	limit := timeouts.PowerButton.Or(PowerOffTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = m.QEMU.Resume() // it may have gone
	if m.QEMU.Alive() {
		m.ending, m.afterStop = true, false
		_ = i.note(m) // a full disk must not stop a stop
	}
	if m.dormant && m.QEMU.Alive() {
		// The button needs the rest of the time: a guest that does not answer this may still hear it.
		brief, cancel := context.WithTimeout(ctx, limit/3)
		_ = m.revive(brief)
		cancel()
	}
	for first := true; m.QEMU.Alive() && m.pressPowerButton(ctx, first) == nil; first = false {
		// The guest can miss a press while it starts.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		_ = m.QEMU.Wait(brief)
		cancel()
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return m.QEMU.Kill()
}

var errDeaf = errors.New("the guest cannot hear its power button")

func (m Machine) pressPowerButton(ctx context.Context, first bool) error {
	return m.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		state, stateErr := monitor.RunState(ctx)
		up, upErr := monitor.PortOpen(ctx, leaseID)
		if stateErr != nil || upErr != nil || state != qmp.Running || first && !up {
			return errDeaf
		}
		return monitor.Do(ctx, "system_powerdown")
	})
}

func (m Machine) command(ctx context.Context, use func(context.Context, *qmp.Monitor) error) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	monitor, err := qmp.Dial(ctx, commandChannel.of(m))
	if err != nil {
		return err
	}
	defer monitor.Close()
	return use(ctx, monitor)
}

// ReopenConsole has a live QEMU write to the serial log's path again, after that file was renamed.
func (i *Instance) ReopenConsole(ctx context.Context) error {
	m, err := i.Machine()
	if err != nil || !m.QEMU.Alive() {
		return err
	}
	return m.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		return monitor.ReopenFile(ctx, consoleID, i.paths.Log(paths.SerialLog))
	})
}

// HoldLease tells each guest that it is supervised, until ctx ends. A guest that
// has been without a lease for two minutes powers itself off.
func (i *Instance) HoldLease(ctx context.Context) {
	for {
		if m, _ := i.Machine(); m.QEMU.Alive() {
			m.holdLease(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}

func (m Machine) holdLease(ctx context.Context) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", leaseChannel.of(m))
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = io.Copy(io.Discard, conn)
}

// GuestAlive reports whether a QEMU is running.
func (i *Instance) GuestAlive() bool {
	m, _ := i.Machine()
	return m.QEMU.Alive()
}
