//go:build slow

// Package arm64 runs the arm64 build of rd and its guest under an emulator.
package arm64

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
