package compat

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/harness"
)

// The JSON Schema gives each key with its types, its fixed words, its default and its range.
func TestSettings(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release version) {
		released, oldBounds := readSchema(t, release)
		current, newBounds := readSchema(t, today(t))
		expectKept(t, released, current)
		for path, old := range oldBounds {
			// A range may widen, or go.
			if now, bounded := newBounds[path]; bounded {
				assert.Check(t, now == old || (now < old) == strings.HasSuffix(path, ".minimum"), "%s was %v, and is now %v", path, old, now)
			}
		}
	})
}

func readSchema(t *testing.T, v version) (found facts, bounds map[string]float64) {
	t.Helper()
	found, bounds = facts{}, map[string]float64{}
	walkJSON(t, withoutVM(t, v.binary).RD("config", "schema"), func(path string, value any) {
		// A key that gains a second form moves its first into an anyOf.
		path = strings.NewReplacer(".anyOf[]", "", ".properties", "").Replace(path)
		switch keyword := path[strings.LastIndex(path, ".")+1:]; {
		case keyword == "minimum", keyword == "maximum":
			bounds[path] = value.(float64)
		case keyword == "default", keyword != "description" && !isContainer(value):
			found.add("the schema has", fmt.Sprintf("$%s = %v", path, value))
		}
	})
	return found, bounds
}

// The release's sample file sets most keys, and a file with only a comment gives every default.
func TestSettingsMeanTheSame(t *testing.T) {
	compare(t, func(t *testing.T, in *harness.Instance, release version) facts {
		found := facts{}
		for name, text := range map[string]string{"the sample": release.read(t, "config/testdata/sample.toml"), "the defaults": "# empty\n"} {
			writeSettings(t, in, text)
			found.addValues(t, "with "+name+", rd get", strings.ReplaceAll(in.RD("get", "-o", "json"), in.Root, "ROOT"))
		}
		return found
	})
}
