//go:build workday

// Package workday does a day's Docker work against a real VM, with real clients.
package workday

import (
	"testing"

	"example.com/rd/itest/internal/rig"
)

func TestMain(m *testing.M) {
	rig.MainOffline(m, `
		(
			export CGO_ENABLED=0
			go build -o "$0/probe" ../internal/probe
			for arch in amd64 arm64; do GOARCH=$arch go build -o "$0/$arch/arch" ../internal/arch; done
			go -C ../clients build -o "$0/nerdctl" github.com/containerd/nerdctl/v2/cmd/nerdctl
			go -C ../clients test -c -o "$0/testcontainers" .
		) &
		export RD_HOME="$0/home" RD_CACHE="${RD_TEST_CACHE:-$0/first}"
		HOME=$RD_HOME "$0/rd" set vm.image=build
		image=$(HOME=$RD_HOME "$0/rd" image build)
		mkdir -p "$0/cache/images"
		cp -a "$image" "$0/cache/images"
		wait $!`)
}
