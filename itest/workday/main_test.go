//go:build workday

// Package workday does a day's Docker work against a real VM, with real clients. It runs in a network
// namespace that has only loopback, so its guests have outbound access and reach only the tests' own servers.
package workday

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/rd/itest/internal/rig"
)

// builtVariable names the folder of what was built while there was still a network.
const builtVariable = "WORKDAY_BUILT"

func built(name string) string { return filepath.Join(os.Getenv(builtVariable), name) }

func TestMain(m *testing.M) {
	if os.Getenv(builtVariable) != "" {
		os.Exit(m.Run())
	}
	if err := buildAndIsolate(); err != nil {
		log.Fatal(err)
	}
}

func buildAndIsolate() error {
	dir, err := os.MkdirTemp("/tmp", "rdt-bin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := rig.Install(dir); err != nil {
		return err
	}
	const build = `
		(
			export CGO_ENABLED=0
			go build -o "$0/probe" ../internal/probe
			go -C ../clients build -o "$0/nerdctl" github.com/containerd/nerdctl/v2/cmd/nerdctl
			go -C ../clients test -c -o "$0/testcontainers" .
		) &
		image=$(HOME=$0/home RD_HOME=$0/home RD_CACHE=${RD_TEST_CACHE:-$0/first} "$0/rd" image build)
		mkdir -p "$0/cache/images"
		cp -a "$image" "$0/cache/images"
		wait $!
		touch "$0/resolv.conf"
		chmod -R a+rX "$0"`
	const isolated = `busybox ip link set lo up && mount --bind "$0/resolv.conf" /etc/resolv.conf && exec "$@"`
	unshare := []string{"unshare", "--net", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user", "--map-auto")
	}
	for _, args := range [][]string{{"sh", "-ec", build, dir}, append(append(unshare, "sh", "-c", isolated, dir), os.Args...)} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), builtVariable+"="+dir), os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
	}
	return nil
}
