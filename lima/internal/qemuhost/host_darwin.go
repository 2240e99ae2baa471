package qemuhost

import "golang.org/x/sys/unix"

// Accelerator names what runs a guest on the host's own processor.
const Accelerator = "HVF"

// AcceleratorProblem returns why the accelerator cannot work, as far as is known without running a guest.
func AcceleratorProblem() string {
	if supported, err := unix.SysctlUint32("kern.hv_support"); err != nil || supported == 0 {
		return "this Mac has no Hypervisor framework (is it a virtual machine itself?)"
	}
	return ""
}

// Processor describes the host's model, and the release of macOS, which chooses its features.
func Processor() string {
	model, _ := unix.Sysctl("machdep.cpu.brand_string") // every Mac has both
	release, _ := unix.Sysctl("kern.osrelease")
	return model + " " + release
}
