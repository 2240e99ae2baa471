package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"example.com/rd/lima/guest/rootfs"
	"example.com/rd/lima/internal/hosttool"
)

var errNotLinux = errors.New(`only Linux can build the guest image; set vm.image to "download"`)

func buildTools() []hosttool.Tool {
	tools := []hosttool.Tool{hosttool.Mmdebstrap, hosttool.Mke2fs, hosttool.Unshare}
	if os.Geteuid() != 0 {
		tools = append(tools, hosttool.NewUIDMap)
	}
	return tools
}

// namespaceCommand returns the command that runs the recipe as root in private namespaces, after testing it.
func namespaceCommand(ctx context.Context) ([]string, error) {
	if runtime.GOOS != "linux" {
		return nil, errNotLinux
	}
	if err := hosttool.Require(buildTools()...); err != nil {
		return nil, err
	}
	args := []string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	advice := "building the guest image needs mount and process namespaces, which a container may forbid; " +
		"set vm.image to \"download\", or run `rd image build` on another host and copy its cache"
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user", "--map-auto")
		advice = "building the guest image as an ordinary user needs user namespaces, and a range in /etc/subuid and /etc/subgid: " +
			"`sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER` adds one. " +
			"Where namespaces are forbidden, set vm.image to \"download\", or run `rd image build` as root with RD_CACHE set to the folder that `rd paths cache` prints"
	}
	if output, err := exec.CommandContext(ctx, args[0], append(args[1:], "true")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s (%w); %s", strings.TrimSpace(string(output)), err, advice)
	}
	return args, nil
}

// build makes the guest from Debian's packages, with no VM.
func (b buildDir) build(ctx context.Context, unshare []string) error {
	if err := os.CopyFS(b.dir, rootfs.Recipe); err != nil {
		return err
	}
	path := strings.Join(append([]string{os.Getenv("PATH")}, hosttool.SystemDirs...), ":")
	return b.run(ctx, job{
		title: "building the guest image", needs: "Debian's package archive",
		args: append(unshare, "bash", "recipe/build.sh", runtime.GOARCH), env: []string{"PATH=" + path, "LC_ALL=C"},
	})
}
