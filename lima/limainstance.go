package lima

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
	"example.com/rd/lima/internal/image"
)

// guestUser is the account that the image's recipe creates.
const guestUser = "rd"

// limaConfig holds no text of the user's, so nothing of theirs meets Lima's templates.
func limaConfig(h Hardware) ([]byte, error) {
	return limayaml.Marshal(&limatype.LimaYAML{
		VMType: new(driverName),
		Arch:   new(limatype.NewArch(runtime.GOARCH)),
		// Lima insists on an image. Our driver boots the instance's own copy.
		Images: []limatype.Image{{File: limatype.File{Location: image.Disk, Arch: limatype.NewArch(runtime.GOARCH)}}},
		CPUs:   new(h.CPUs),
		Memory: new(h.Memory.String()),
		// Plain mode needs no guest agent binary, which keeps rd a single one.
		Plain:             new(true),
		User:              limatype.User{Name: new(guestUser), Comment: new(guestUser), Home: new("/home/" + guestUser), UID: new(uint32(1000))},
		SSH:               limatype.SSH{LoadDotSSHPubKeys: new(false)},
		HostResolver:      limatype.HostResolver{Enabled: new(false)},
		PropagateProxyEnv: new(false),
	}, false)
}

// ensureLimaInstance makes Lima's folder anew unless it is just as it should be. It holds nothing of value.
func (i *Instance) ensureLimaInstance(ctx context.Context, h Hardware) error {
	want, err := limaConfig(h)
	if err != nil {
		return err
	}
	ours, err := i.owns(limaFolder)
	if err != nil {
		return err
	}
	if ours {
		have, _ := os.ReadFile(filepath.Join(i.paths.LimaInstance(), filenames.LimaYAML))
		if inst, err := i.inspect(ctx); err == nil && len(inst.Errors) == 0 && bytes.Equal(have, want) {
			return nil
		}
		if err := i.destroy(ctx, limaFolder); err != nil {
			return err
		}
	}
	return i.create(limaFolder, func() error {
		if _, err := instance.Create(ctx, paths.LimaInstanceName, want, false); err != nil {
			return fmt.Errorf("creating the Lima instance: %w", err)
		}
		return nil
	})
}

// inspect first removes any pid file: rd writes none, and Lima signals whatever one names.
func (i *Instance) inspect(ctx context.Context) (*limatype.Instance, error) {
	entries, err := os.ReadDir(i.paths.LimaInstance())
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".pid") {
			if err := os.RemoveAll(filepath.Join(i.paths.LimaInstance(), entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return limastore.Inspect(ctx, paths.LimaInstanceName)
}

// deleteLimaInstance may fail on a damaged folder. The intent that precedes it removes the rest.
func (i *Instance) deleteLimaInstance(ctx context.Context) {
	if inst, err := i.inspect(ctx); err == nil {
		_ = instance.Delete(ctx, inst, true)
	}
}
