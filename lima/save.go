package lima

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/qmp"
)

const (
	// spareRoom is what a save leaves free on the host's disk, as a cache must not be what fills it.
	spareRoom = 256 * config.MiB
	// saveSilence is how long QEMU may pause in the middle of a save.
	saveSilence = 30 * time.Second
)

var errNoRoom = fmt.Errorf("saving would leave the host's disk less than %s free", spareRoom)

// Stop is Halt. For a fast start it first saves a guest that is running, or says why it could not.
func (i *Instance) Stop(ctx context.Context, fastStart bool) (unsaved, err error) {
	if err := i.recover(); err != nil {
		return nil, err
	}
	if fastStart && i.GuestAlive() {
		unsaved = i.save(ctx, askToStop, 0)
	}
	if err := i.Halt(ctx); err != nil || fastStart {
		return unsaved, err
	}
	return nil, i.discardSaved()
}

// Sleep saves an idle guest as it is, and ends QEMU. If it fails or ctx ends, the guest is left for adoption.
func (i *Instance) Sleep(ctx context.Context, generation int64) error {
	if err := i.save(ctx, askToSleep, generation); err != nil {
		return err
	}
	return i.halt(ctx)
}

// CheckSave returns what is known to stand in the way of a save, without asking the guest.
func (i *Instance) CheckSave() error {
	if free, err := i.FreeSpace(); err == nil && free < spareRoom {
		return errNoRoom
	}
	return nil
}

func (i *Instance) save(ctx context.Context, request powerRequest, sleptAt int64) error {
	m, err := i.Machine()
	if err != nil {
		return err
	}
	if err := i.discardSaved(); err != nil {
		return err
	}
	if err := i.CheckSave(); err != nil {
		return err
	}
	line, err := i.quiesce(ctx, m, request)
	if err != nil {
		return err
	}
	defer line.Close()
	sum, err := i.dump(ctx, m)
	if err == nil {
		err = m.QEMU.Kill()
	}
	// Only now, so that no record exists while its guest could still run.
	if err == nil {
		err = store.Write(i.paths.SavedRecord(), savedRecord{Plan: m.plan, Platform: m.platform, Disks: i.diskStamps(), Checksum: sum, SleptAt: sleptAt})
	}
	if err != nil {
		return errors.Join(err, i.discardSaved())
	}
	return nil
}

// quiesce has the guest let go of its shares and freeze its disks, for as long as the line stays open.
func (i *Instance) quiesce(ctx context.Context, m Machine, request powerRequest) (powerLine, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, PowerOffTimeout, fmt.Errorf("%v passed", PowerOffTimeout))
	defer cancel()
	if m.platform == (platform{}) {
		return powerLine{}, errOlderRD
	}
	if m.ending {
		return powerLine{}, errors.New("it was powering off already")
	}
	if m.dormant {
		if err := m.revive(ctx); err != nil {
			return powerLine{}, err
		}
	}
	if err := m.command(ctx, checkListening); err != nil {
		return powerLine{}, err
	}
	m.dormant, m.afterStop = true, false
	if err := i.note(m); err != nil {
		return powerLine{}, err
	}
	line, err := m.dialPower(ctx)
	if err != nil {
		return powerLine{}, err
	}
	if err := line.ask(ctx, request, ""); err != nil {
		line.Close()
		return powerLine{}, err
	}
	return line, nil
}

func checkListening(ctx context.Context, monitor *qmp.Monitor) error {
	state, stateErr := monitor.RunState(ctx)
	open, openErr := monitor.PortOpen(ctx, powerID)
	if err := errors.Join(stateErr, openErr); err != nil || state == qmp.Running && open {
		return err
	}
	return errors.New("it was not up")
}

// dump pauses the guest and writes its state. That passes through us, to be summed and kept from filling the disk.
// It is not synced: what a power cut damages fails the checksum.
func (i *Instance) dump(ctx context.Context, m Machine) (sum uint32, err error) {
	if err := errors.Join(i.paths.MakePrivate(i.paths.Sockets), store.Remove(i.paths.NewSocket())); err != nil {
		return 0, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: i.paths.NewSocket(), Net: "unix"})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	if err := m.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		if err := monitor.Do(ctx, "stop"); err != nil {
			return err
		}
		return monitor.BeginSave(ctx, i.paths.NewSocket())
	}); err != nil {
		return 0, err
	}
	_ = listener.SetDeadline(time.Now().Add(saveSilence)) // fails only once it is closed
	stream, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	if sum, err = i.receive(stream); err != nil {
		return 0, err
	}
	return sum, m.command(ctx, func(ctx context.Context, monitor *qmp.Monitor) error {
		for ; ; time.Sleep(5 * time.Millisecond) {
			if over, err := monitor.SaveOutcome(ctx); over {
				return err
			}
		}
	})
}

func (i *Instance) receive(stream net.Conn) (sum uint32, err error) {
	file, err := os.OpenFile(i.paths.SavedState(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	chunk := make([]byte, config.MiB)
	for {
		_ = stream.SetReadDeadline(time.Now().Add(saveSilence)) // fails only once it is closed
		n, readErr := io.ReadFull(stream, chunk)
		sum = crc32.Update(sum, castagnoli(), chunk[:n])
		if _, err := file.Write(chunk[:n]); err != nil {
			return 0, err
		}
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
			return sum, file.Close()
		}
		if err := errors.Join(readErr, i.CheckSave()); err != nil {
			return 0, err
		}
	}
}
