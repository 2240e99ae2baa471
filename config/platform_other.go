//go:build !linux && !(darwin && (cgo || kqueue))

package config

const hasHostagent = false
