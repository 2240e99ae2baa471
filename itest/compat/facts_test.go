package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/harness"
)

// facts is a set of sentences about an rd, such as "rd get has --output format".
// A later rd may add facts, but must keep all of a release's.
type facts map[string]bool

func (f facts) add(parts ...string) { f[strings.Join(parts, " ")] = true }

// expectKept fails the test for each fact of the release that today's rd lacks.
func expectKept(t *testing.T, released, current facts) {
	t.Helper()
	assert.Assert(t, len(released) > 0, "nothing was learned about the release")
	t.Logf("comparing %d facts", len(released))
	for _, fact := range slices.Sorted(maps.Keys(released)) {
		if !current[fact] {
			t.Errorf("no longer true: %s", fact)
		}
	}
}

// compare collects facts from each release and from today's rd in the same way, each in an instance of its own.
// The collector also gets the release, to learn what to ask about.
func compare(t *testing.T, collect func(t *testing.T, in *harness.Instance, release version) facts) {
	t.Helper()
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release version) {
		released := collect(t, withoutVM(t, release.binary), release)
		expectKept(t, released, collect(t, withoutVM(t, today(t).binary), release))
	})
}

// offline keeps rd from downloading a guest image or Kubernetes.
const offline = harness.Emulated + "vm.image = 'build'\nkubernetes.source = '~'\n"

// withoutVM is an instance on which any command can be tried. Its PATH is empty, so a start fails before it
// builds or boots anything.
func withoutVM(t *testing.T, binary string) *harness.Instance {
	t.Helper()
	in := harness.New(t, harness.Options{Binary: binary})
	in.MakeHome()
	in.Configure(offline)
	in.Env = append(in.Env, "PATH="+filepath.Join(in.Root, "empty"), "VISUAL=", "EDITOR=")
	return in
}

// writeSettings is Instance.Configure without the programs that it needs in PATH.
func writeSettings(t *testing.T, in *harness.Instance, text string) {
	t.Helper()
	assert.NilError(t, os.WriteFile(in.Path("config"), []byte(text), 0o600))
}

// walkJSON visits every value of a stream of JSON documents, containers too. A path is like ".children[].name".
func walkJSON(t *testing.T, stream string, visit func(path string, value any)) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		visit(path, value)
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		}
	}
	for decoder := json.NewDecoder(strings.NewReader(stream)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		}
		assert.NilError(t, err, stream)
		walk("", document)
	}
}

// addFields records the path and the type of each value in some JSON.
func (f facts) addFields(t *testing.T, subject, stream string) {
	t.Helper()
	walkJSON(t, stream, func(path string, value any) { f.add(subject, fmt.Sprintf("has $%s of type %T", path, value)) })
}

// addValues records the path and the value of each string, number, boolean and null in some JSON.
func (f facts) addValues(t *testing.T, subject, stream string) {
	t.Helper()
	walkJSON(t, stream, func(path string, value any) {
		if !isContainer(value) {
			f.add(subject, fmt.Sprintf("has $%s = %#v", path, value))
		}
	})
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}
