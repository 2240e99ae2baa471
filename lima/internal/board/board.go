// Package board describes the machine that QEMU gives a guest on this host. The guest's architecture is the host's.
package board

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/rd/lima/internal/hosttool"
)

// Board is one architecture's machine.
type Board struct {
	QEMU hosttool.Tool
	// Console is the kernel's argument for the serial port.
	Console string

	machine string
	// emulatedCPU is an old one, as newer ones are slower to emulate.
	emulatedCPU string
	// firmware lists where a UEFI may be, from the share folder of QEMU's prefix, if QEMU has no firmware by default.
	firmware []string
}

// This is zero on a host that config.CheckPlatform refuses.
var This = map[string]Board{
	"amd64": {QEMU: hosttool.QEMUForAMD64, Console: "console=ttyS0", machine: "q35,vmport=off,sata=off,smbus=off", emulatedCPU: "Nehalem"},
	"arm64": {
		QEMU: hosttool.QEMUForARM64, Console: "console=ttyAMA0", machine: "virt,gic-version=max", emulatedCPU: "cortex-a72",
		firmware: []string{"qemu/edk2-aarch64-code.fd", "qemu-efi-aarch64/QEMU_EFI.fd", "edk2/aarch64/QEMU_EFI.fd"},
	},
}[runtime.GOARCH]

// Args give a machine with no devices. With -no-reboot each boot of the guest is a new QEMU, so the host sees them all.
func (b Board) Args(emulated bool) []string {
	accel, cpu := strings.ToLower(Accelerator), "host"
	if emulated {
		// One boot translates about 450 MiB of code.
		accel, cpu = "tcg,thread=multi,tb-size=512", b.emulatedCPU
	}
	return []string{"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-machine", b.machine, "-accel", accel, "-cpu", cpu}
}

// DiskBootArgs let the machine boot from a disk, which only a cloud image does.
func (b Board) DiskBootArgs() ([]string, error) {
	qemu, err := b.QEMU.Path()
	if err != nil || b.firmware == nil {
		// Under a BIOS, a GRUB that is set up for graphics may fail without them.
		return []string{"-device", "VGA"}, err
	}
	for _, share := range []string{filepath.Join(qemu, "../../share"), "/usr/share"} {
		for _, name := range b.firmware {
			if _, err := os.Stat(filepath.Join(share, name)); err == nil {
				return []string{"-bios", filepath.Join(share, name)}, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot find a UEFI for %s; install qemu-efi-aarch64 on Debian, or edk2-aarch64 on Fedora", qemu)
}

// NoAcceleration is the error for a user who insists on it.
func NoAcceleration(problem string) error {
	return fmt.Errorf(`vm.accel is "hardware", but %s; set it to "auto" to fall back to software emulation`, problem)
}

// Escaped keeps text whole inside a QEMU option, where a comma would end it.
func Escaped(text string) string { return strings.ReplaceAll(text, ",", ",,") }
