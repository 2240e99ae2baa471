package lima

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/board"
	"example.com/rd/lima/internal/image"
)

// The saved guest is a cache. Its memory describes the disks as they were, so it may be
// resumed once, onto those very disks. Whenever that is in doubt, it is dropped.

type savedRecord struct {
	Plan     plan              `json:"plan"`
	Platform platform          `json:"platform"`
	Disks    map[string]string `json:"disks"`
	Checksum uint32            `json:"checksum"`
	// SleptAt is the generation in which the guest fell asleep, or 0 if it was stopped.
	SleptAt int64 `json:"sleptAt"`
}

// platform is what a guest was booted on, beside its plan.
type platform struct {
	Image     string `json:"image"`
	QEMU      string `json:"qemu"`
	Arguments string `json:"arguments"`
	// Host is empty under emulation. An accelerated guest has seen the real processor, whose features a reboot can change.
	Host string `json:"host,omitempty"`
}

func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

func (i *Instance) platformFor(p plan) platform {
	qemu, _ := board.This.QEMU.Path() // without it, no guest starts anyway
	found := platform{
		Image: image.IDIn(i.paths.System()), QEMU: store.Stamp(qemu),
		Arguments: fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", qemuArgs(i.paths, p, 0)))),
	}
	if !p.Emulated {
		found.Host = fmt.Sprintf("%.8x", sha256.Sum256([]byte(board.Processor())))
	}
	return found
}

func (i *Instance) diskStamps() map[string]string {
	stamps := map[string]string{"data": store.Stamp(i.paths.DataDisk())}
	for _, name := range []string{image.Disk, image.Kernel, image.Initrd} {
		stamps[name] = store.Stamp(filepath.Join(i.paths.System(), name))
	}
	return stamps
}

// outdatedBy names the change since the save, or is empty.
func (saved savedRecord) outdatedBy(now savedRecord) string {
	switch {
	case saved.Plan.Hardware.RebootedAt != now.Plan.Hardware.RebootedAt:
		return "a reboot was asked for"
	case !saved.Plan.Hardware.Equal(now.Plan.Hardware) || saved.Plan.Emulated != now.Plan.Emulated:
		return "the VM's settings have changed"
	case !reflect.DeepEqual(saved.Plan.Sharing.Shares, now.Plan.Sharing.Shares):
		return "the shared folders have changed"
	case saved.Plan.Keys != now.Plan.Keys:
		return "its SSH keys have changed"
	case saved.Platform.Image != now.Platform.Image:
		return "the guest image has changed"
	case saved.Platform.QEMU != now.Platform.QEMU:
		return "QEMU has changed"
	case saved.Platform.Host != now.Platform.Host:
		return "the host's processor has changed"
	case saved.Platform != now.Platform:
		return "QEMU's options have changed"
	case !maps.Equal(saved.Disks, now.Disks):
		return "a disk has changed since it was saved"
	}
	return ""
}

// vetSaved keeps a saved guest only if it can go on under a plan. Of one that it drops, it says why.
func (i *Instance) vetSaved(ctx context.Context, next plan, fastStart bool) (resuming bool, coldBecause string, err error) {
	const damaged = "its saved state is damaged"
	saved, err := store.Read[savedRecord](i.paths.SavedRecord())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if store.Stamp(i.paths.SavedState()) != "" {
			coldBecause = "a save or a resume was cut short"
		}
	case errors.Is(err, store.ErrNewer):
		coldBecause = "a newer rd saved it"
	case err != nil:
		coldBecause = damaged
	case !fastStart && saved.SleptAt == 0:
		coldBecause = "vm.fastStart is off"
	default:
		if coldBecause = saved.outdatedBy(savedRecord{Plan: next, Platform: i.platformFor(next), Disks: i.diskStamps()}); coldBecause != "" {
			break
		}
		sum, err := checksum(ctx, i.paths.SavedState())
		if err == nil && sum == saved.Checksum || ctx.Err() != nil {
			return true, "", ctx.Err()
		}
		coldBecause = damaged
	}
	return false, coldBecause, i.discardSaved()
}

func checksum(ctx context.Context, path string) (sum uint32, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for chunk := make([]byte, 256*config.KiB); ctx.Err() == nil; {
		n, err := file.Read(chunk)
		if sum = crc32.Update(sum, castagnoli(), chunk[:n]); errors.Is(err, io.EOF) {
			return sum, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, ctx.Err()
}

// takeSaved opens the saved guest, if there is one, and removes it from the disk for good.
func (i *Instance) takeSaved() (*os.File, error) {
	var file *os.File
	if store.Stamp(i.paths.SavedRecord()) != "" {
		file, _ = os.Open(i.paths.SavedState()) // without it, the guest boots
	}
	if err := i.discardSaved(); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (i *Instance) discardSaved() error {
	if !i.Created() {
		return nil
	}
	if err := store.Remove(i.paths.SavedRecord()); err != nil {
		return err
	}
	return store.Remove(i.paths.SavedState())
}

// SleptAt is the generation in which the guest fell asleep, or 0 unless it sleeps.
func (i *Instance) SleptAt() int64 {
	saved, _ := store.Read[savedRecord](i.paths.SavedRecord()) // the next start says what is wrong with it
	return saved.SleptAt
}

// sleepsWith is false for a guest that is asked to reboot in its sleep.
func (i *Instance) sleepsWith(h Hardware) bool {
	saved, _ := store.Read[savedRecord](i.paths.SavedRecord()) // as in SleptAt
	return saved.SleptAt != 0 && saved.Plan.Hardware.Equal(h)
}

// endSleep makes a guest that sleeps one that is stopped.
func (i *Instance) endSleep() {
	if saved, err := store.Read[savedRecord](i.paths.SavedRecord()); err == nil && saved.SleptAt != 0 {
		saved.SleptAt = 0
		_ = store.Write(i.paths.SavedRecord(), saved) // at worst the next daemon lets it sleep on
	}
}
