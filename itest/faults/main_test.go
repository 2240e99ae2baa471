// Package faults injects faults into one VM, and also tests saving, sleep, processes and live edits on it.
package faults

import (
	"testing"

	"example.com/rd/itest/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func words(args ...string) []string { return args }
