//go:build slow

// Package images tests `rd image build --refresh`.
package images

import (
	"testing"

	"example.com/rd/itest/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
