package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// Install runs `go install ./cmd/rd` in a copy of the checkout and removes the
// copy, so that every test also shows that the binary needs no source. The binary
// has the race detector if the test does.
func Install(dir string) (string, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	source := filepath.Join(dir, "source")
	defer os.RemoveAll(source)
	if err := os.Mkdir(source, 0o755); err != nil {
		return "", err
	}
	copying := exec.Command("cp", "-r", "go.mod", "go.sum", "actors", "cmd", "config", "lima", "messages", "supervisor", source)
	copying.Dir = strings.TrimSpace(string(module))

	install := exec.Command("go", "install")
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		install.Args = append(install.Args, "-race")
	}
	install.Args = append(install.Args, "./cmd/rd")
	install.Dir, install.Env = source, append(os.Environ(), "GOBIN="+dir)
	for _, cmd := range []*exec.Cmd{copying, install} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	binary := filepath.Join(dir, "rd")
	return binary, errors.Join(os.Chmod(dir, 0o755), os.Chmod(binary, 0o755))
}
