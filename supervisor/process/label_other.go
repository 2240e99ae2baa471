//go:build !linux

package process

// Labelled finds processes on Linux only.
func Labelled() map[string]Identity { return nil }
