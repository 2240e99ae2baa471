package qemuhost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
)

// Accelerator names what runs a guest on the host's own processor.
const Accelerator = "KVM"

// AcceleratorProblem returns why the accelerator cannot work, as far as is known without running a guest.
func AcceleratorProblem() string {
	const path = "/dev/kvm"
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "this host has no " + path + " (is virtualization on in its firmware?)"
	case errors.Is(err, fs.ErrPermission):
		return "you may not use " + path + " (`sudo usermod -aG kvm $USER`, then log in again)"
	case err != nil:
		return err.Error()
	}
	device.Close()
	return ""
}

// Processor describes the host's model and features.
func Processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // without /proc, no guest starts anyway
	return fmt.Sprintf("%q", regexp.MustCompile(`(?m)^(model name|flags|Features|CPU part)\s*:.*`).FindAll(info, 2))
}
