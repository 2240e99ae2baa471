// Package agent is the code that serves rd inside the guest. It runs only on Linux, as root.
//
// It is rd's own wiring and may change in any release.
package agent
