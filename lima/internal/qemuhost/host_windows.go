package qemuhost

import "example.com/rd/config"

// Accelerator is what QEMU has on Windows, where rd runs no guest.
const Accelerator = "WHPX"

// AcceleratorProblem says that rd runs no guest on Windows.
func AcceleratorProblem() string { return config.ErrPlatform.Error() }

// Processor returns nothing, as no guest is saved on Windows.
func Processor() string { return "" }
