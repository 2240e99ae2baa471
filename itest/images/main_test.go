//go:build slow

// Package images tests `rd image build --refresh`.
package images

import (
	"testing"

	"example.com/rd/itest/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
