package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/rd/config/store"
	"example.com/rd/lima/internal/hosttool"
	"example.com/rd/lima/record"
	"example.com/rd/supervisor/process"
)

// Tools lists the host programs that a build needs.
func Tools() []hosttool.Tool {
	tools := []hosttool.Tool{hosttool.Mmdebstrap, hosttool.Mke2fs, hosttool.Unshare}
	if os.Geteuid() != 0 {
		tools = append(tools, hosttool.NewUIDMap)
	}
	return tools
}

// build needs the cache's lock.
func (c Cache) build(ctx context.Context, stage func(string)) error {
	if err := hosttool.Require(Tools()...); err != nil {
		return err
	}
	unshare, err := namespaceCommand(ctx)
	if err != nil {
		return err
	}
	work := filepath.Join(string(c), "build")
	if err := clearWork(work); err != nil {
		return err
	}
	defer clearWork(work) //nolint:errcheck // the next build tries again
	built := filepath.Join(work, "image")
	if err := errors.Join(os.MkdirAll(built, 0o755), os.CopyFS(work, recipe)); err != nil {
		return err
	}

	stage("building the guest image")
	if err := runRecipe(ctx, work, unshare, stage); err != nil {
		return err
	}
	m := manifest{ID: ID(), Checksums: map[string]uint32{}}
	for _, name := range files {
		if m.Checksums[name], err = checksum(ctx, filepath.Join(built, name)); err != nil {
			return err
		}
	}
	// An image holds no secret, and a cache may serve several users.
	manifestPath := filepath.Join(built, manifestName)
	if err := errors.Join(store.Write(manifestPath, m), os.Chmod(manifestPath, 0o644), Discard(c.Dir())); err != nil {
		return err
	}
	if err := os.Rename(built, c.Dir()); err != nil {
		return err
	}
	return store.Sync(filepath.Dir(c.Dir()))
}

func builderRecord(work string) string { return filepath.Join(work, "builder.json") }

// clearWork removes a build's folder, once nothing of that build can write to it.
func clearWork(work string) error {
	if err := record.Kill(builderRecord(work)); err != nil {
		return err
	}
	return os.RemoveAll(work)
}

// namespaceCommand returns the command under which the recipe is root, having tried it.
func namespaceCommand(ctx context.Context) ([]string, error) {
	args := []string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	remedy := "building the guest image needs mount and process namespaces, which a container may forbid; " +
		"run `rd image build` on another host and copy its cache"
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user", "--map-auto")
		remedy = "building the guest image as an ordinary user needs user namespaces, and a range in /etc/subuid and /etc/subgid: " +
			"`sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER` adds one. " +
			"Where namespaces are forbidden, run `rd image build` as root with RD_CACHE set to the folder that `rd paths cache` prints"
	}
	if output, err := exec.CommandContext(ctx, args[0], append(args[1:], "true")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s (%w); %s", strings.TrimSpace(string(output)), err, remedy)
	}
	return args, nil
}

func runRecipe(ctx context.Context, work string, unshare []string, stage func(string)) error {
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer held.Close()
	defer lifeline.Close()

	output := &process.Tail{Keep: 15, OnLine: func(line string) {
		if name, ok := strings.CutPrefix(line, "stage: "); ok {
			stage("building the guest image: " + name)
		}
	}}
	path := strings.Join(append([]string{os.Getenv("PATH")}, hosttool.SystemDirs...), ":")
	builder, err := process.Start(process.Command{
		Args:   append(unshare, "bash", "recipe/build.sh", runtime.GOARCH),
		Dir:    work,
		Env:    append(os.Environ(), "PATH="+path, "LC_ALL=C"),
		Stdin:  lifeline,
		Output: output,
		Record: record.At(builderRecord(work)),
	})
	if err != nil {
		return err
	}
	select {
	case <-builder.Exited():
	case <-ctx.Done():
	}
	if err := errors.Join(builder.Kill(), context.Cause(ctx)); err != nil {
		return err
	}
	if err := builder.Err(); err != nil {
		return fmt.Errorf("building the guest image failed (%w); it needs Debian's package archive. Its last lines:\n%s", err, output)
	}
	return nil
}
