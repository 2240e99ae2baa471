//go:build !linux && !(darwin && cgo)

package config

const hasHostagent = false
