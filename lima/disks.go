package lima

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/hosttool"
	"example.com/rd/lima/internal/image"
)

// ensureDisks needs the guest to be off.
func (i *Instance) ensureDisks(ctx context.Context, p Preparation) error {
	made, err := store.ReadOrZero[bool](i.paths.DisksRecord())
	if err != nil {
		return err
	}
	order := i.order(p.Settings)
	if !made && !i.Created() {
		// The image comes first, so that a build that fails leaves no instance.
		if _, err := order.Ensure(ctx, p.Stage); err != nil {
			return err
		}
		p.Stage("creating the data disk")
		if err := i.create(transitFolder, func() error { return i.formatDataDisk(ctx, p.Hardware.Disk) }); err != nil {
			return err
		}
	}
	if err := i.growDataDisk(p.Hardware.Disk); err != nil {
		return err
	}
	if !made {
		if err := store.Write(i.paths.DisksRecord(), true); err != nil {
			return err
		}
	}
	// Waking is not a start that the user would expect to be a boot.
	refreshed := !i.sleepsWith(p.Hardware) && order.RefreshedSince(i.paths.System())
	if p.RebuildSystem || refreshed || !order.FilledBy(i.paths.System()) || !isSoundExt4(filepath.Join(i.paths.System(), image.Disk)) {
		return order.Install(ctx, i.paths.System(), p.Stage)
	}
	return nil
}

// isSoundExt4 reads the superblock, where the guest's kernel notes any damage that it meets.
func isSoundExt4(path string) bool {
	const magicOffset, magic, hasErrors = 1024 + 0x38, 0xEF53, 0x2
	disk, err := os.Open(path)
	if err != nil {
		return false
	}
	defer disk.Close()
	var fields struct{ Magic, State uint16 }
	err = binary.Read(io.NewSectionReader(disk, magicOffset, 4), binary.LittleEndian, &fields)
	return err == nil && fields.Magic == magic && fields.State&hasErrors == 0
}

func (i *Instance) dataDiskIn(folder string) string {
	return filepath.Join(folder, filepath.Base(i.paths.DataDisk()))
}

// formatDataDisk is the only time that the disk is ever formatted.
func (i *Instance) formatDataDisk(ctx context.Context, size config.Size) error {
	mke2fs, err := hosttool.Mke2fs.Path()
	if err != nil {
		return err
	}
	disk := i.dataDiskIn(i.paths.DisksStaging())
	if err := os.Mkdir(i.paths.DisksStaging(), 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(disk, nil, 0o600), os.Truncate(disk, int64(size))); err != nil {
		return err
	}
	// A sparse file reads as zeros, so the tables and the journal need no writing.
	output, err := exec.CommandContext(ctx, mke2fs, "-q", "-F", "-t", "ext4", "-T", "default", "-L", "rd-data", "-m", "1",
		"-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard,root_owner=0:0", disk).CombinedOutput()
	if err != nil {
		return fmt.Errorf("formatting the data disk: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return store.Sync(disk)
}

func (i *Instance) growDataDisk(size config.Size) error {
	info, err := os.Stat(i.paths.DataDisk())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the data disk %s is missing, and rd never replaces it; put it back, or run `rd delete` to start afresh", i.paths.DataDisk())
	} else if err != nil {
		return err
	}
	if err := i.CheckDiskSize(size); err != nil || config.Size(info.Size()) == size {
		return err
	}
	return os.Truncate(i.paths.DataDisk(), int64(size))
}

// CheckDiskSize refuses a vm.disk that is smaller than the data disk. Its error is a *config.Error.
func (i *Instance) CheckDiskSize(size config.Size) error {
	info, err := os.Stat(i.paths.DataDisk())
	if err == nil && i.Created() && config.Size(info.Size()) > size {
		return &config.Error{File: i.paths.Config, Cause: fmt.Sprintf(
			"vm.disk is %s, but the data disk has %s and never shrinks; write %[2]q or more, or run `rd delete` first", size, config.Size(info.Size()))}
	}
	return nil
}
