//go:build firststeps

// Package firststeps runs the commands of docs/first-steps.md on a real VM, and compares what they print with the page.
package firststeps

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

// The network namespace also keeps the page's port 8080 free.
func TestMain(m *testing.M) { harness.MainOffline(m, "") }

// step is an sh block of the page, with the lines of the text block that follows it.
type step struct {
	commands string
	shown    []string
}

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readSteps(t *testing.T, path string) (steps []step) {
	t.Helper()
	page, err := os.ReadFile(path)
	assert.NilError(t, err)
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			steps = append(steps, step{commands: text})
		case language == "text" && len(steps) > 0:
			last := &steps[len(steps)-1]
			last.shown = slices.AppendSeq(last.shown, strings.Lines(text))
		default:
			t.Fatalf("this block is neither commands nor their output, so it would go untested:\n%s", block[0])
		}
	}
	assert.Assert(t, len(steps) > 0, "%s has no commands", path)
	return steps
}

// pattern matches a line of output as the page shows it. "..." stands for any text, and columns may have any width.
func pattern(shown string) string {
	words := strings.Fields(regexp.QuoteMeta(shown))
	return `(?m)^` + strings.ReplaceAll(strings.Join(words, ` +`), `\.\.\.`, `.*`) + `$`
}

func TestThePageWorksAsWritten(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	assert.NilError(t, err)
	steps := readSteps(t, filepath.Join(checkout, "docs/first-steps.md"))

	in := harness.WithVM(t, harness.Options{})
	in.Configure(harness.Emulated)
	// The page's `go install` writes to the test's home, and finds its modules in the real caches.
	in.Env = append(in.Env, "GOPATH="+filepath.Join(in.Root, "home", "go"), "GOBIN=")
	for _, name := range []string{"GOMODCACHE", "GOCACHE"} {
		in.Env = append(in.Env, name+"="+in.Must(harness.Run(exec.Command("go", "env", name))))
	}
	in.Env = slices.DeleteFunc(in.Env, func(pair string) bool { return strings.Contains(strings.ToUpper(pair), "_PROXY=") })

	// One shell runs all steps, as a user's terminal would.
	const separator = "END-OF-STEP"
	var script strings.Builder
	for _, s := range steps {
		script.WriteString(s.commands + "echo " + separator + "\n")
	}
	shell := in.Command("bash", "-e", "-o", "pipefail", "-c", script.String())
	shell.Dir = checkout
	result := harness.Run(shell)
	outputs := strings.Split(result.Stdout, separator+"\n")
	for i, s := range steps {
		t.Logf("\n%s\n%s", s.commands, outputs[i])
		assert.Assert(t, i+1 < len(outputs), "this step exited with %d:\n%s", result.Code, result.Stderr)
		for _, line := range s.shown {
			assert.Check(t, cmp.Regexp(pattern(line), outputs[i]))
		}
	}
	assert.Equal(t, in.Count("qemu-system"), 0)
}
