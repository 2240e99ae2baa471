// Package compat checks that today's rd keeps two promises to the users of each release: their scripts and
// programs still work, and their instances can be taken over.
//
// Each release is built from git history, and is itself asked what it offers. The take-overs that boot a VM
// need the build tag "compat".
package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/harness"
)

// releases has one line for each released commit.
var releases = []string{
	"8eba88eae717b06c351aeb1d95d612c03c4bedeb",
}

// version is the source of an rd, and the program built from it.
type version struct{ name, source, binary string }

func TestMain(m *testing.M) { harness.Main(m) }

// today returns the version in this checkout.
func today(t *testing.T) version {
	t.Helper()
	source, err := filepath.Abs("../..")
	assert.NilError(t, err)
	return version{name: "today", source: source, binary: harness.Binary()}
}

// forEachRelease runs a subtest for each release, which it builds once for the run.
func forEachRelease(t *testing.T, test func(t *testing.T, release version)) {
	t.Helper()
	for _, commit := range releases {
		name := commit[:7]
		t.Run(name, func(t *testing.T) {
			dir, err := harness.Once("release-"+name, func(dir string) error { return buildRelease(today(t).source, commit, dir) })
			assert.NilError(t, err)
			test(t, version{name: name, source: dir, binary: filepath.Join(dir, "rd")})
		})
	}
}

// buildRelease unpacks a commit of a checkout into dir, and builds rd there.
func buildRelease(checkout, commit, dir string) error {
	if _, err := output(checkout, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("release %.7s is built from git history, and this checkout lacks it; "+
			"use a full clone, or run `git fetch --unshallow` in a shallow one: %w", commit, err)
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := output(checkout, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	if _, err := output(dir, "tar", "--extract", "--file", archive); err != nil {
		return err
	}
	_, err := goCommand(dir, "build", "-o", "rd", "./cmd/rd")
	return err
}

// buildFlags turn the race detector on if this test has it, so that the build cache already holds the dependencies.
func buildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

func goCommand(dir, verb string, args ...string) (string, error) {
	return output(dir, slices.Concat([]string{"go", verb}, buildFlags(), args)...)
}

// output runs a command in a folder. Its error holds all that the command printed.
func output(dir string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	r := harness.Run(cmd)
	if r.Code != 0 {
		return "", fmt.Errorf("`%s` exited with %d:\n%s%s", strings.Join(args, " "), r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout, nil
}

// read returns a file of the version's source.
func (v version) read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(v.source, path))
	assert.NilError(t, err)
	return string(content)
}
