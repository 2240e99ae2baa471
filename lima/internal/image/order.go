package image

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/lima/guest/rootfs"
	"example.com/rd/lima/internal/hosttool"
)

// Order is the image that some settings ask for. One cache serves all instances.
type Order struct {
	Paths    paths.Paths
	Settings config.Settings
}

const stockImage = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-" + runtime.GOARCH + ".qcow2"

// source is the path or URL of the cloud image, if it comes to that.
func (o Order) source() string {
	if image := o.Settings.VM.Image; image != config.Auto && image != config.Download {
		return o.Paths.Expand(image)
	}
	return stockImage
}

func (o Order) sourceHash() string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(o.source()))) }

func (o Order) provisionedID() string {
	return fmt.Sprintf("%s-%.4s-%s", builtID(), rootfs.Hash(rootfs.Cloud), o.sourceHash())
}

// ids lists the images that will do, the better one first.
func (o Order) ids() []string {
	switch o.Settings.VM.Image {
	case config.Auto:
		return []string{builtID(), o.provisionedID()}
	case config.Build:
		return []string{builtID()}
	}
	return []string{o.provisionedID()}
}

// FilledBy reports whether a folder holds an image that will do.
func (o Order) FilledBy(dir string) bool { return slices.Contains(o.ids(), IDIn(dir)) }

// mustBuild is true where a cloud image is no way out.
func (o Order) mustBuild() bool {
	image := o.Settings.VM.Image
	return runtime.GOOS == "linux" && (image == config.Build || image == config.Auto && !o.Settings.Network.Outbound)
}

// Tools lists the programs without which the order cannot be filled, beside QEMU.
func (o Order) Tools() []hosttool.Tool {
	if o.mustBuild() && o.cached() == "" {
		return buildTools()
	}
	return nil
}

// Check finds what a glance can: not whether a URL answers, or an image boots.
func (o Order) Check() error {
	switch image := o.Settings.VM.Image; {
	case image == config.Auto || o.mustBuild() || o.cached() != "":
		return nil
	case image == config.Build:
		return errNotLinux
	}
	return o.checkProvisioning()
}

func (o Order) produce(ctx context.Context, w workshop) (id string, err error) {
	if !slices.Contains(o.ids(), builtID()) {
		return o.provisionedID(), o.provision(ctx, w)
	}
	unshare, obstacle := namespaceCommand(ctx)
	switch {
	case obstacle == nil:
		return builtID(), w.build(ctx, unshare)
	case o.mustBuild() || o.Settings.VM.Image == config.Build || ctx.Err() != nil:
		return "", obstacle
	}
	w.stage(fmt.Sprintf("taking a cloud image, as the guest cannot be built here: %v", obstacle))
	if err := o.provision(ctx, w); err != nil {
		return "", fmt.Errorf("%w\nrd took a cloud image as it cannot build the guest here: %w", err, obstacle)
	}
	return o.provisionedID(), nil
}
