// Package kubernetes runs a cluster in a real VM, with a kubectl on the host.
package kubernetes

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func words(args ...string) []string { return args }
