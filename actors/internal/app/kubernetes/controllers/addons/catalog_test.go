package addons

import (
	"fmt"
	"os"
	"path"
	"testing"

	"go.yaml.in/yaml/v3"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestEachManifestIsWhole(t *testing.T) {
	for _, a := range all {
		objects, hash := a.manifest(rivals{})
		var kinds []string
		for _, object := range objects {
			var parsed struct {
				Kind     string
				Metadata struct{ Name string }
			}
			assert.NilError(t, yaml.Unmarshal([]byte(object.Text), &parsed), object.Text)
			assert.Equal(t, parsed.Metadata.Name, path.Base(object.Path))
			kinds = append(kinds, parsed.Kind)
		}
		assert.Assert(t, cmp.Regexp(`^\[ServiceAccount .* Deployment]$`, fmt.Sprint(kinds)))
		assert.Assert(t, cmp.Contains(objects[len(objects)-1].Text, hash))
	}
}

func TestTheScriptsBuildTheSameVersions(t *testing.T) {
	var scripts string
	for _, name := range []string{"addons", "bundle"} {
		text, err := os.ReadFile("../../../../../../.ci/kubernetes-" + name + ".sh")
		assert.NilError(t, err)
		scripts += string(text)
	}
	for _, a := range all {
		assert.Check(t, cmp.Regexp(a.program.Name+"(@v|=)"+a.program.Version, scripts))
	}
}
