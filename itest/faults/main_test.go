// Package faults injects faults into one VM, and also tests saving, sleep, processes and live edits on it.
package faults

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func words(args ...string) []string { return args }
