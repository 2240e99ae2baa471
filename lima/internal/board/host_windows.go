package board

import "example.com/rd/config"

// Accelerator is what QEMU has on Windows, where rd runs no guest.
const Accelerator = "WHPX"

// AcceleratorProblem is never empty.
func AcceleratorProblem() string { return config.ErrPlatform.Error() }

// Processor is unknown.
func Processor() string { return "" }
