// Package kubernetes runs a cluster in a real VM, with a kubectl on the host.
package kubernetes

import (
	"testing"

	"example.com/rd/itest/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func words(args ...string) []string { return args }
