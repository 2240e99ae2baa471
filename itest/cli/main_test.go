// Package cli tests the commands, the settings and the control API. It boots no VM.
package cli

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func words(args ...string) []string { return args }
