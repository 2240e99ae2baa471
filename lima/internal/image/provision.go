package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lima-vm/lima/v2/pkg/iso9660util"

	"example.com/rd/config"
	"example.com/rd/lima/guest/archive"
	"example.com/rd/lima/guest/rootfs"
	"example.com/rd/lima/internal/board"
	"example.com/rd/supervisor/process"
)

// The disks of the VM that provisions, beside the cloud image and the system disk.
const (
	// seedDisk has cloud-init run our script.
	seedDisk = "seed.iso"
	// exchangeDisk is a tar: the recipe on the way in, and the kernel and initramfs on the way out.
	exchangeDisk = "exchange.tar"
)

// consoleLog is all that an image which never runs our script has to say.
const consoleLog = "console.log"

const (
	exchangeSize, systemSize = 512 * config.MiB, 8 * config.GiB

	acceleratedBoot = 2 * time.Minute
	// longestStep is also how long an emulated boot may take.
	longestStep = 10 * time.Minute
)

func (o Order) checkProvisioning() error {
	if !o.Settings.Network.Outbound {
		return errors.New("a guest that is made from a cloud image installs Debian's packages itself, but network.outbound is false; " +
			"turn that on for one `rd image build`")
	}
	if filepath.IsAbs(o.source()) {
		if _, err := o.formatOf(o.source()); err != nil {
			return err
		}
	}
	// CheckHost names a missing QEMU, with all else that is missing.
	if _, err := board.This.QEMU.Path(); err == nil {
		_, err = board.This.DiskBootArgs()
		return err
	}
	return nil
}

// provision boots a cloud image once, and has it make the guest out of itself. The image is not written to.
func (o Order) provision(ctx context.Context, w workshop) error {
	if err := o.checkProvisioning(); err != nil {
		return err
	}
	firmware, err := board.This.DiskBootArgs()
	if err != nil {
		return err
	}
	accel, problem := o.Settings.VM.Accel, board.AcceleratorProblem()
	if accel == config.AccelHardware && problem != "" {
		return board.NoAcceleration(problem)
	}
	source := o.source()
	if !filepath.IsAbs(source) {
		if source, err = fetch(ctx, source, filepath.Join(o.downloads(), downloadPrefix+o.sourceHash()), w.stage); err != nil {
			return err
		}
	}
	format, err := o.formatOf(source)
	if err != nil {
		return err
	}
	attempt := func(emulated bool) error {
		if err := o.layOutDisks(w); err != nil {
			return err
		}
		j, err := o.provisioningJob(w, emulated, slices.Concat(firmware, sourceArgs(source, format)))
		if err != nil {
			return err
		}
		if err = w.run(ctx, j); errors.Is(err, errNeverBegan) {
			return withConsole(err, w)
		}
		return err
	}
	// The test of the accelerator needs a guest's kernel, which there is not yet.
	if accel != config.AccelSoftware && problem == "" {
		if err := attempt(false); accel == config.AccelHardware || !errors.Is(err, errNeverBegan) {
			return err
		}
	}
	return attempt(true)
}

func withConsole(err error, w workshop) error {
	console, _ := os.ReadFile(filepath.Join(w.dir, consoleLog)) // QEMU may not have come that far
	if len(console) == 0 {
		return err
	}
	tail := &process.Tail{Keep: 10}
	_, _ = tail.Write(console)
	return fmt.Errorf("%w\nThe end of its console:\n%s", err, strings.ReplaceAll(tail.String(), "\x1b", "^["))
}

// formatOf refuses at once what QEMU would take for a disk that never boots.
func (o Order) formatOf(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("vm.image: %s is missing, or is not a file; name a cloud image", o.source())
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("vm.image: %w", err)
	}
	defer file.Close()
	sector := make([]byte, 512)
	_, _ = io.ReadFull(file, sector) // a shorter file is neither
	switch {
	case bytes.HasPrefix(sector, []byte("QFI\xfb")):
		return "qcow2", nil
	case bytes.HasSuffix(sector, []byte{0x55, 0xAA}):
		return "raw", nil
	}
	return "", fmt.Errorf("vm.image: %s is neither a qcow2 image nor a raw disk that can boot; unpack it if it is compressed", o.source())
}

func sourceArgs(path, format string) []string {
	drive := "id=source,if=none,snapshot=on,file.driver=file,format=" + format + ",file.filename=" + board.Escaped(path)
	return []string{"-drive", drive, "-device", "virtio-blk-pci,drive=source,bootindex=0"}
}

func (o Order) provisioningJob(w workshop, emulated bool, boot []string) (job, error) {
	qemu, err := board.This.QEMU.Path()
	j := job{
		title: "provisioning the cloud image", needs: "a Debian 13 image for " + runtime.GOARCH + " with cloud-init, and Debian's package archive",
		toBegin: acceleratedBoot, toGoOn: longestStep,
		// QEMU keeps what the image writes there.
		env:     []string{"TMPDIR=" + w.dir},
		collect: func() error { return takeKernel(w) },
	}
	if emulated {
		j.title, j.toBegin = j.title+" under slow software emulation", longestStep
	}
	disk := func(name, path string) []string {
		return []string{
			"-drive", fmt.Sprintf("id=%s,if=none,format=raw,cache=unsafe,discard=unmap,werror=report,file=%s", name, path),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s", name),
		}
	}
	const endsWithInput = `exec 3<&0; { read -r _ <&3; kill 0; } & exec "$@" </dev/null 3<&-`
	j.args = slices.Concat([]string{"/bin/sh", "-c", endsWithInput, "sh", qemu}, board.This.Args(emulated), boot,
		disk("seed", seedDisk), disk("exchange", exchangeDisk), disk("output", filepath.Join(filepath.Base(w.product()), Disk)),
		[]string{
			"-smp", strconv.Itoa(o.Settings.VM.CPUs), "-m", "1536",
			"-serial", "file:" + consoleLog,
			"-netdev", "user,id=net,ipv6=off,net=" + config.GuestNetwork, "-device", "virtio-net-pci,netdev=net,romfile=",
			"-device", "virtio-rng-pci", "-device", "virtio-serial-pci",
			"-chardev", "file,id=log,append=on,path=/dev/stdout", "-device", "virtserialport,name=rd.log,chardev=log",
		})
	return j, err
}

func (o Order) layOutDisks(w workshop) error {
	userData, _ := rootfs.Cloud.ReadFile("cloud/user-data") // it is embedded
	seed := []iso9660util.Entry{
		{Path: "user-data", Reader: bytes.NewReader(userData)}, {Path: "meta-data", Reader: strings.NewReader("instance-id: rd\n")},
	}
	input, err := o.packInput()
	if err != nil {
		return err
	}
	// The exchange disk may hold a proxy's password.
	exchange, system := filepath.Join(w.dir, exchangeDisk), filepath.Join(w.product(), Disk)
	return errors.Join(iso9660util.Write(filepath.Join(w.dir, seedDisk), "cidata", seed),
		os.WriteFile(exchange, input, 0o600), os.Truncate(exchange, int64(exchangeSize)),
		os.WriteFile(system, nil, 0o644), os.Truncate(system, int64(systemSize)))
}

func (o Order) packInput() ([]byte, error) {
	authorities, authoritiesErr := o.Settings.Network.ReadCACertificates(o.Paths)
	proxies, proxiesErr := o.Settings.Network.GuestProxies(os.Getenv)
	var packed bytes.Buffer
	err := errors.Join(authoritiesErr, proxiesErr, archive.Write(&packed,
		archive.Bytes("authorities", 0o600, authorities), archive.Bytes("proxies", 0o600, proxies.Environment()), archive.Tree(rootfs.Recipe), archive.Tree(rootfs.Cloud)))
	return packed.Bytes(), err
}

func takeKernel(w workshop) error {
	exchange, err := os.Open(filepath.Join(w.dir, exchangeDisk))
	if err != nil {
		return err
	}
	defer exchange.Close()
	output := tar.NewReader(exchange)
	for _, name := range []string{Kernel, Initrd} {
		if header, err := output.Next(); err != nil || header.Name != name {
			return errors.New("it stopped before its end")
		}
		content, err := io.ReadAll(io.LimitReader(output, int64(exchangeSize)))
		if err := errors.Join(err, os.WriteFile(filepath.Join(w.product(), name), content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
