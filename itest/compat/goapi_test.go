package compat

import (
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

// publicPackages are those that other programs may import.
var publicPackages = []string{"./supervisor", "./messages/control"}

func TestGoAPI(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release version) {
		released, current := loadAPI(t, release), loadAPI(t, today(t))
		for _, change := range apidiff.ModuleChanges(released, current).Changes {
			assert.Check(t, change.Compatible, change.Message)
		}
		expectKept(t, jsonNames(released), jsonNames(current))
	})
}

func loadAPI(t *testing.T, v version) *apidiff.Module {
	t.Helper()
	config := packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: v.source, BuildFlags: buildFlags()}
	loaded, err := packages.Load(&config, publicPackages...)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(loaded, len(publicPackages)))
	module := &apidiff.Module{Path: "example.com/rd"}
	for _, pkg := range loaded {
		assert.Assert(t, cmp.Len(pkg.Errors, 0))
		module.Packages = append(module.Packages, pkg.Types)
	}
	return module
}

// jsonNames lists the JSON tags of the exported structs, which apidiff does not compare.
func jsonNames(module *apidiff.Module) facts {
	found := facts{}
	for _, pkg := range module.Packages {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			fields, isStruct := object.Type().Underlying().(*types.Struct)
			for i := 0; isStruct && object.Exported() && i < fields.NumFields(); i++ {
				if tag, ok := reflect.StructTag(fields.Tag(i)).Lookup("json"); ok {
					found.add(pkg.Name()+"."+name+"."+fields.Field(i).Name(), "has the JSON tag", tag)
				}
			}
		}
	}
	return found
}

func TestTheReleasesSupervisorExampleRuns(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release version) {
		module := dependentModule(t, today(t), "example_test.go", release.read(t, "supervisor/example_test.go"))
		printed, err := goCommand(module, "test", "-v", "-vet=off", ".")
		assert.NilError(t, err)
		assert.Assert(t, cmp.Contains(printed, "--- PASS: Example"))
	})
}

// The program is built with the release's packages, and then with today's. Both builds talk to today's daemon.
func TestAProgramThatUsesTheClientRuns(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release version) {
		for _, v := range []version{release, today(t)} {
			module := dependentModule(t, v, "main.go", today(t).read(t, "itest/compat/testdata/client/main.go"))
			_, err := goCommand(module, "build", "-o", "client", ".")
			assert.NilError(t, err)

			in := withoutVM(t, today(t).binary)
			in.RD("daemon", "start")
			printed := in.Must(harness.Run(in.Command(filepath.Join(module, "client"), in.Path("controlSocket"))))
			assert.Equal(t, printed, "desired: stopped\nunknown actor: NotFound\nrestarts after a kill: 1\nthe daemon has stopped")
		}
	})
}

// dependentModule makes a module of one file that requires a version of rd, as a user's program would.
func dependentModule(t *testing.T, rd version, name, source string) string {
	t.Helper()
	dir := t.TempDir()
	// Starting from rd's own requirements needs no network.
	for name, content := range map[string]string{name: source, "go.mod": rd.read(t, "go.mod"), "go.sum": rd.read(t, "go.sum")} {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	_, err := output(dir, "go", "mod", "edit", "-module=example.com/user", "-require=example.com/rd@v0.0.0", "-replace=example.com/rd="+rd.source)
	assert.NilError(t, err)
	return dir
}
