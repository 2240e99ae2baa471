package rig

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// builtVariable names the folder of what was built while there was still a network.
const builtVariable = "RIG_BUILT"

// Built is the path of "rd", or of something that MainOffline's script has made.
func Built(name string) string { return filepath.Join(os.Getenv(builtVariable), name) }

// MainOffline runs a script with the folder for its products as $0. It then runs the tests in a network
// namespace that has only loopback, where guests may have outbound access and reach only the tests' own servers.
func MainOffline(m *testing.M, script string) {
	if os.Getenv(builtVariable) != "" {
		os.Exit(m.Run())
	}
	if err := buildAndIsolate(script); err != nil {
		log.Fatal(err)
	}
}

func buildAndIsolate(script string) error {
	dir, err := os.MkdirTemp("/tmp", "rdt-bin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := Install(dir); err != nil {
		return err
	}
	script += `
		mkdir -p "$0/cache"
		touch "$0/resolv.conf"
		chmod -R a+rX "$0"`
	const isolated = `busybox ip link set lo up && mount --bind "$0/resolv.conf" /etc/resolv.conf && exec "$@"`
	unshare := []string{"unshare", "--net", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user", "--map-auto")
	}
	for _, args := range [][]string{{"sh", "-ec", script, dir}, append(append(unshare, "sh", "-c", isolated, dir), os.Args...)} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), builtVariable+"="+dir), os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
	}
	return nil
}

// NewOffline is an ordinary user's instance under MainOffline, with a home and no proxy.
func NewOffline(t testing.TB) *Instance {
	t.Helper()
	interfaces, err := net.Interfaces()
	assert.NilError(t, err)
	assert.Assert(t, !slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }),
		"the guests could reach beyond this test")

	account := Ordinary(t)
	account.Own(t, Built("cache"))
	in := New(t, Options{Binary: Built("rd"), Cache: Built("cache"), Account: account})
	in.Env = slices.DeleteFunc(in.Env, func(pair string) bool { return strings.Contains(strings.ToUpper(pair), "_PROXY=") })
	in.MakeHome()
	return in
}
