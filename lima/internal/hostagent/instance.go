package hostagent

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/lima-vm/lima/v2/pkg/instance"
	"github.com/lima-vm/lima/v2/pkg/limatype"
	"github.com/lima-vm/lima/v2/pkg/limatype/filenames"
	"github.com/lima-vm/lima/v2/pkg/limayaml"
	limastore "github.com/lima-vm/lima/v2/pkg/store"

	"example.com/rd/config/paths"
	"example.com/rd/lima/internal/backend"
	"example.com/rd/lima/internal/image"
	"example.com/rd/lima/internal/owned"
	"example.com/rd/lima/internal/sshkeys"
)

// limaConfig holds no text from the user, because Lima would expand templates in it.
func limaConfig(driver string, h backend.Hardware) ([]byte, error) {
	return limayaml.Marshal(&limatype.LimaYAML{
		VMType: new(driver),
		Arch:   new(limatype.NewArch(runtime.GOARCH)),
		// Lima requires an image. Our driver boots the instance's own copy.
		Images: []limatype.Image{{File: limatype.File{Location: image.Disk, Arch: limatype.NewArch(runtime.GOARCH)}}},
		CPUs:   new(h.CPUs),
		Memory: new(h.Memory.String()),
		// Plain mode needs no guest agent binary, so rd stays a single program.
		Plain:             new(true),
		User:              limatype.User{Name: new(sshkeys.User), Comment: new(sshkeys.User), Home: new("/home/" + sshkeys.User), UID: new(uint32(1000))},
		SSH:               limatype.SSH{LoadDotSSHPubKeys: new(false)},
		HostResolver:      limatype.HostResolver{Enabled: new(false)},
		PropagateProxyEnv: new(false),
	}, false)
}

// EnsureInstance creates Lima's instance folder for a driver. The folder holds nothing of value, so one that differs is replaced.
func EnsureInstance(ctx context.Context, dirs paths.Paths, driver string, h backend.Hardware) error {
	want, err := limaConfig(driver, h)
	if err != nil {
		return err
	}
	exists, err := owned.Lima.Exists(dirs)
	if err != nil {
		return err
	}
	if exists {
		have, _ := os.ReadFile(filepath.Join(dirs.LimaInstance(), filenames.LimaYAML))
		if inst, err := inspect(ctx, dirs); err == nil && len(inst.Errors) == 0 && bytes.Equal(have, want) {
			return nil
		}
		if err := DeleteInstance(ctx, dirs); err != nil {
			return err
		}
	}
	return owned.Lima.Create(dirs, func() error {
		if _, err := instance.Create(ctx, paths.LimaInstanceName, want, false); err != nil {
			return fmt.Errorf("creating the Lima instance: %w", err)
		}
		return nil
	})
}

// inspect first removes any pid file: rd writes none, and Lima signals whatever one names.
func inspect(ctx context.Context, dirs paths.Paths) (*limatype.Instance, error) {
	entries, err := os.ReadDir(dirs.LimaInstance())
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".pid") {
			if err := os.RemoveAll(filepath.Join(dirs.LimaInstance(), entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return limastore.Inspect(ctx, paths.LimaInstanceName)
}

// DeleteInstance removes Lima's instance folder, if it exists.
func DeleteInstance(ctx context.Context, dirs paths.Paths) error {
	if exists, err := owned.Lima.Exists(dirs); err != nil || !exists {
		return err
	}
	return owned.Lima.Remove(dirs, func() error {
		if inst, err := inspect(ctx, dirs); err == nil {
			_ = instance.Delete(ctx, inst, true) // Remove deletes what Lima leaves of a damaged folder
		}
		return nil
	})
}
