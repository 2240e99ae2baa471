package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

// How the user's own tools find an instance.

func TestEnvPointsAShellAtTheInstance(t *testing.T) {
	in := harness.WithoutVM(t)
	socket := in.RD("paths", "dockerSocket", "--instance", "work")
	const script = `export DOCKER_CONTEXT=production; eval "$("$0" env --instance work)"; echo "$DOCKER_HOST $RD_INSTANCE ${DOCKER_CONTEXT-unset}"`
	assert.Equal(t, in.Must(harness.Run(in.Command("sh", "-c", script, harness.Binary()))), "unix://"+socket+" work unset")
	assert.Equal(t, in.RD("env", "--shell", "bash"), in.RD("env"))
	assert.Assert(t, cmp.Contains(in.RD("env", "--shell", "fish"), "set -gx RD_INSTANCE 'default';"))
	assert.Assert(t, cmp.Contains(in.RD("env", "--shell", "PowerShell"), "$env:RD_INSTANCE = 'default'"))
	assert.Assert(t, cmp.Regexp(`"DOCKER_CONTEXT": null,\s+"DOCKER_HOST": "unix://`, in.RD("env", "-o", "json")))

	in.ExpectExit(2, words("env", "--shell", "csh"), "fish, powershell, sh")
	in.ExpectExit(2, words("run"), "rd run CMD")
	in.ExpectExit(1, words("run", "no-such-program"), `cannot run "no-such-program" on the host`)
	in.ExpectExit(1, words("run", "true"), "rd start")
	assert.Equal(t, in.RD("list", "-o", "json"), "[]")
	expectNothingCreated(t, in)
}

func TestListShowsEveryInstanceEvenABrokenOne(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("set", "--instance", "work", "logs.keep=1")
	in.RD("daemon", "start")
	in.AwaitSettled()
	broken := in.RD("paths", "data", "--instance", "broken")
	assert.NilError(t, os.Mkdir(broken, 0o700))
	assert.NilError(t, os.WriteFile(filepath.Join(broken, "state.json"), []byte(`{"version": 99}`), 0o600))

	var rows []string
	for _, each := range harness.Decode[[]struct{ Name, State, DockerSocket string }](t, in.RD("list", "-o", "json")) {
		rows = append(rows, each.Name+" "+each.State)
		assert.Equal(t, each.DockerSocket, in.RD("paths", "dockerSocket", "--instance", each.Name))
	}
	assert.DeepEqual(t, rows, words("broken Unknown", "default NotCreated", "work NotCreated"))
	assert.Assert(t, cmp.Regexp(`broken +Unknown .*newer rd`, in.RD("list")))
}

func TestTheVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	in := harness.WithoutVM(t)
	assert.Equal(t, in.RD("--version"), in.RD("version"))
}

func TestDoctorSaysWhenTestcontainersNeedsItsFile(t *testing.T) {
	in := harness.WithoutVM(t)
	in.MakeHome()
	advised := func() bool { return strings.Contains(in.Try("doctor").Stdout, "rd testcontainers enable") }
	assert.Assert(t, advised())
	file := in.RD("testcontainers", "enable")
	assert.Assert(t, strings.Contains(in.Read(file), "\ndocker.host=unix://"+in.Path("dockerSocket")+"\n") && !advised())
	in.RD("testcontainers", "disable")
	assert.Assert(t, in.Read(file) == "" && advised())
}
