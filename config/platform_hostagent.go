//go:build linux || (darwin && cgo)

package config

// On macOS, the file watcher in Lima's hostagent needs cgo.
const hasHostagent = true
