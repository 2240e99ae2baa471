// Package lifecycle takes instances from their creation to their deletion, and interrupts them on the way.
package lifecycle

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func words(args ...string) []string { return args }
