package actors

import (
	"os"
	"regexp"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/actors/internal/app/kubernetes"
	"example.com/rd/lima"
	"example.com/rd/supervisor"
)

func TestTheManualNamesEveryActor(t *testing.T) {
	manual, err := os.ReadFile("../docs/architecture.md")
	assert.NilError(t, err)
	var check func(supervisor.Spec)
	check = func(parent supervisor.Spec) {
		for _, child := range parent.Children {
			assert.Check(t, regexp.MustCompile("── "+child.Name+`\s`).Match(manual), "the tree in docs/architecture.md lacks %s", child.Name)
			check(child)
		}
	}
	dirs := newWorld(t, 0).paths
	check(wiring{paths: dirs, instance: lima.Open(dirs)}.tree())
	check(kubernetes.Spec(dirs))
}
