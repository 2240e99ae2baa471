package board

import "golang.org/x/sys/unix"

// Accelerator runs a guest on the host's own processor.
const Accelerator = "HVF"

// AcceleratorProblem is empty if nothing is known against it without running a guest.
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
