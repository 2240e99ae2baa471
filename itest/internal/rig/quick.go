//go:build !slow

package rig

// Slow says that the suites run their slow tests too. The build tag slow sets it.
const Slow = false
