//go:build slow

package arm64

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

// On an amd64 host, the emulator that an amd64 guest has for arm64 containers runs rd itself.
func TestAnARM64HostsGuest(t *testing.T) {
	native := harness.New(t, harness.Options{})
	folder := native.Root
	const build = `
		export CGO_ENABLED=0 PATH=$PATH:/usr/sbin
		GOARCH=arm64 go build -o "$0/arm64/" ../../cmd/rd ../internal/arch ../internal/probe
		GOARCH=amd64 go build -o "$0/amd64/" ../internal/arch
		debugfs -R "dump -p /usr/bin/qemu-aarch64 $0/emulator" "$1/system.img"
		debugfs -R "cat /usr/share/rd/emulator.conf" "$1/system.img" | sed "s|:/usr/[^:]*:|:$0/emulator:|"
		# The host's dpkg says amd64, so mmdebstrap asks whether arm64 runs natively, as it would on an arm64 host.
		install -D /dev/stdin "$0/native/arch-test" <<-END
			#!/bin/sh
			echo arm64: ok
		END
		chmod -R a+rX "$0/native" "$0/arm64" "$0/amd64"`
	registration := native.Must(harness.Run(exec.Command("sh", "-ec", build, folder, harness.GuestImage(t))))

	account, cache := harness.Unprivileged(t), filepath.Join(cmp.Or(os.Getenv("RD_TEST_CACHE"), folder), "arm64-cache")
	assert.NilError(t, os.MkdirAll(cache, 0o755))
	account.Own(t, cache)
	in := harness.New(t, harness.Options{Cache: cache, Account: account})
	in.MakeHome()
	in.Emulate(registration)
	in.Account.Prefix = append(in.Account.Prefix, "env", "PATH="+filepath.Join(folder, "native")+":"+os.Getenv("PATH"))
	in.Binary = filepath.Join(folder, "arm64", "rd")
	in.Configure(harness.Emulated)
	assert.Assert(t, is.Contains(in.RD("image", "build"), "/arm64-"))
	// This comes only now, so that the builds above overlap with other suites' guests.
	harness.NeedVM(t)
	in.RD("start")
	assert.Equal(t, in.RD("shell", "uname", "-m"), "aarch64")
	in.ExpectBothArchitecturesRun(folder)

	// These use the system calls whose numbers differ.
	home := filepath.Join(in.Root, "home")
	in.Must(harness.Run(in.Command("sh", "-c", `tar --create --directory "$0" probe | docker import - probe`, filepath.Join(folder, "arm64"))))
	in.Docker("run", "-d", "--name", "watcher", "-v", home+":/home", "probe", "/probe", "watch", "/home")
	saves := 0
	in.Await("a save on the host wakes the watcher", func() bool {
		saves++
		assert.NilError(t, os.WriteFile(filepath.Join(home, "saved"), fmt.Append(nil, saves), 0o644))
		return strings.Contains(in.Docker("logs", "watcher"), "saved")
	})
	in.Docker("rm", "--force", "watcher")
	bootID := in.BootID()
	in.RD("stop")
	in.RD("start")
	assert.Equal(t, in.BootID(), bootID, "the guest was not resumed")

	in.RD("daemon", "stop")
	assert.Assert(t, is.Contains(in.RD("logs", "serial"), "reboot: Power down"), "the guest did not hear its power button")
}
