package kubernetes

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/actors/internal/lib/kubeconfig"
	"example.com/rd/actors/internal/lib/release"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// serve sets the cluster up, which costs nothing if it runs as it should, and then watches it.
func (s *session) serve(ctx context.Context) (err error) {
	if before := s.reported(); before.Guest != s.spec.Guest || before.Finding.Reason == messages.ReasonStopping {
		s.stage("starting Kubernetes")
	}
	if s.record, err = cluster.Read(s.Paths); err != nil {
		return err
	}
	entry := kubeconfig.Of(s.Paths)
	if err := entry.Choose(); err != nil {
		return err
	}
	next := s.record
	if s.version, err = s.provide(ctx); err != nil {
		return err
	}
	if next.Keys, err = next.Keys.Renewed(time.Now()); err != nil {
		return err
	}
	api, err := s.gateway.open(s.spec.BindAddress, next.Port)
	if err != nil {
		return err
	}
	if next.Port = int(api.Port()); next.Port != s.record.Port || !maps.Equal(next.Keys, s.record.Keys) {
		s.stage("starting Kubernetes")
		if err := next.Write(s.Paths); err != nil {
			return err
		}
		s.record = next
	}
	forward := control.Forward{Protocol: control.TCP, Address: api.Addr().String(), Port: next.Port, Service: "default/kubernetes", TargetPort: 443}
	s.update(func(status *messages.KubernetesStatus) { status.Forwards = []control.Forward{forward} })
	s.warn(entry.Publish(ctx, netip.AddrPortFrom(reachable(api.Addr()), api.Port()), next.Keys))

	keys := packKeys(next.Keys)
	bootID, err := s.script(ctx, bytes.NewReader(keys), "control", fmt.Sprintf("%s-%.8x", s.version, sha256.Sum256(keys)))
	if err != nil {
		return err
	}
	return s.watch(ctx, bootID)
}

// reachable is where this host's clients find what listens at an address.
func reachable(address netip.Addr) netip.Addr {
	switch address {
	case netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return address
}

// provide returns the version that the guest now has the programs of. An upgrade that cannot be had leaves the cluster running.
func (s *session) provide(ctx context.Context) (config.Version, error) {
	installed, err := s.script(ctx, nil, "installed")
	if err != nil {
		return config.Version{}, err
	}
	present := s.record.Version
	wanted := s.record.Wanted(s.spec.Settings.Version)
	if err = s.record.CheckStep(wanted); err == nil {
		wanted, err = s.install(ctx, wanted, installed)
	}
	if err == nil || errors.Is(err, errLost) || ctx.Err() != nil || present == (config.Version{}) || present.String() != installed {
		return wanted, err
	}
	err = fmt.Errorf("the cluster stays at %s: %w", present, err)
	// A new default of rd's own must not fail a start.
	if s.warn(err); s.spec.Settings.Version != (config.Version{}) {
		s.stuck = err.Error()
	}
	return present, nil
}

func (s *session) install(ctx context.Context, wanted config.Version, installed string) (config.Version, error) {
	if wanted.String() == installed {
		return wanted, nil
	}
	source := release.From(s.Paths, s.spec.Settings.Source)
	exact, err := source.Resolve(ctx, wanted)
	if err != nil || exact.String() == installed {
		return exact, err
	}
	folder, err := source.Fetch(ctx, exact, s.stage)
	if err != nil {
		return exact, err
	}
	s.stage("copying Kubernetes " + exact.String() + " to the guest")
	archive, packer := io.Pipe()
	defer archive.Close()
	go func() { packer.CloseWithError(packPrograms(packer, folder, exact)) }()
	_, err = s.script(ctx, archive, "install", exact.String())
	return exact, err
}

func packPrograms(to io.Writer, folder string, v config.Version) error {
	w := tar.NewWriter(to)
	for _, name := range release.Programs {
		program, err := os.ReadFile(filepath.Join(folder, name))
		if err == nil {
			err = pack(w, name, 0o755, program)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(pack(w, "version", 0o644, []byte(v.String())), w.Close())
}

// packKeys gives the same bytes for the same keys. Their folder keeps out all but the guest's own user.
func packKeys(keys cluster.Keys) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, role := range slices.Sorted(maps.Keys(keys)) {
		_ = pack(w, string(role)+".crt", 0o644, []byte(keys[role].Certificate)) // a buffer takes anything
		_ = pack(w, string(role)+".key", 0o644, []byte(keys[role].Key))
	}
	w.Close()
	return archive.Bytes()
}

func pack(w *tar.Writer, name string, mode int64, data []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}
