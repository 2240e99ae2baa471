//go:build slow

package rig

// Slow says that the suites run their slow tests too.
const Slow = true
