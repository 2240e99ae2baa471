//go:build linux || (darwin && (cgo || kqueue))

package config

// On macOS, the file watcher in Lima's hostagent needs either cgo or its tag.
const hasHostagent = true
