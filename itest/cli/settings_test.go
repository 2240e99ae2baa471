package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
	"example.com/rd/messages/control"
)

func TestAskingAboutSettingsCreatesNothing(t *testing.T) {
	in := harness.WithoutVM(t)
	assert.Assert(t, cmp.Regexp(`(?s)\+cpus = 7\n.*This would start the VM`, in.RD("set", "--dry-run", "vm.cpus=7", "network.outbound=false", "running=true")))
	assert.Assert(t, cmp.Regexp(`vm.cpus\n.*\n.*1 to 255.*reboots the VM`, in.RD("set", "running=true", "--help")))
	assert.Assert(t, json.Valid([]byte(in.RD("config", "schema"))))
	assert.Equal(t, in.RD("get", "vm.disk"), "100GiB")
	in.RD("config", "check")
	in.Must(harness.Run(in.Command("sh", "-c", `echo vm.cpus=2 | "$0" config check /dev/stdin`, harness.Binary())))
	in.RD("set", "running=false")
	for typed, offer := range map[string]string{"vm.c": "vm.cpus=", "vm.accel=s": "vm.accel=software", "processes.new.r": "processes.new.restart="} {
		assert.Assert(t, strings.HasPrefix(in.RD("__complete", "set", typed), offer), typed)
	}

	in.ExpectExit(3, words("set", "vm.cpus=3", "vm.memry=4G"), "unknown key vm.memry", "did you mean vm.memory?")
	in.ExpectExit(3, words("set", "vm=2"), "its keys are vm.cpus")
	in.ExpectExit(3, words("set", "a.b=1", "a.b.c=2"), "overlap")
	in.ExpectExit(3, words("set", "processes.a.dir=x"), "has no command")
	in.ExpectExit(2, words("set", "vm.cpus", "3"), "is not KEY=VALUE")
	in.ExpectExit(3, words("get", "vm.cpu"), "did you mean vm.cpus?")
	in.ExpectExit(3, words("config", "check", in.Root+"/none"), "no such file")
	expectNothingCreated(t, in)
}

func TestSetAndGetWithNoDaemon(t *testing.T) {
	in := harness.WithoutVM(t)
	in.Configure("# mine\r\n[VM]\r\ncpus = 7 # many\r\n")
	in.RD("set", "vm.cpus=3", "vm.memory=4 GB")
	assert.Equal(t, in.Read(in.Path("config")), "# mine\r\n[VM]\r\ncpus = 3 # many\r\nmemory = \"4GiB\"\r\n")
	assert.Assert(t, cmp.Regexp(`^vm.cpus = 3\nvm.memory = "4GiB"\n`, in.RD("get", "vm")))
	assert.Equal(t, harness.Decode[struct{ VM struct{ CPUs int } }](t, in.RD("get", "-o", "json")).VM.CPUs, 3)

	in.RD("set", "logs.keep=9")
	in.RD("set", "logs.keep=")
	assert.Equal(t, in.RD("get", "logs.keep"), "5")

	assert.NilError(t, os.Chmod(in.Path("config"), 0o444))
	in.ExpectExit(1, words("set", "vm.cpus=4"), in.Path("config")+" is read-only")
	in.ExpectExit(1, words("config", "edit"), "is read-only")
	assert.Equal(t, in.RD("get", "vm.cpus"), "3")
	assert.Assert(t, cmp.Len(in.Processes(), 0))
	assert.DeepEqual(t, in.Files(), words("rd.toml"))
}

func TestConcurrentSetsLoseNoUpdate(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("daemon", "start")
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			result := in.Try("set", fmt.Sprintf("processes.p%d.command=true", i))
			assert.Check(t, result.Code == 0, result.Stderr)
		})
	}
	calls.Wait()
	assert.Equal(t, strings.Count(in.RD("get", "processes"), ".command = "), 8)
}

func TestEditsAreSeenHoweverTheyAreSaved(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("daemon", "start")
	for i, script := range []string{
		`echo "$1" >"$0"`,
		`echo "$1" >"$0.tmp" && mv "$0.tmp" "$0"`,
		`mkdir "$2/1" && echo "$1" >"$2/1/f" && ln -s 1 "$2/current" && ln -sf "$2/current/f" "$0"`,
		`mkdir "$2/2" && echo "$1" >"$2/2/f" && ln -sfn 2 "$2/current"`,
		`cp -p "$2/2/f" "$2/old" && echo "$1" >"$2/2/f" && touch -r "$2/old" "$2/2/f"`,
	} {
		before, text := in.Status().Generation, fmt.Sprint("logs.keep = 1", i)
		in.Must(harness.Run(in.Command("sh", "-c", script, in.Path("config"), text, in.Root)))
		in.AwaitGeneration(before + 1)
		assert.Assert(t, cmp.Contains(in.Read(filepath.Join(in.Path("data"), "state.json")), text))
	}
}

func TestTheLastGoodSettingsStayInForce(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("set", "logs.keep=9")
	in.RD("daemon", "start")
	path := in.Path("config")
	for _, tc := range []struct {
		damage func()
		want   control.SettingsError
	}{
		{func() { in.Configure("logs.keep = 1\n[vm]\nmemory = 4") }, control.SettingsError{File: path, Line: 3, Column: 10, Cause: "vm.memory = 4 has no unit"}},
		{func() { in.Configure("") }, control.SettingsError{File: path, Cause: "is empty"}},
		{func() { assert.NilError(t, os.Remove(path)) }, control.SettingsError{File: path, Cause: "is missing"}},
	} {
		tc.damage()
		shown := func() bool {
			problem := in.TryStatus().SettingsError
			return problem != nil && strings.HasPrefix(problem.Cause, tc.want.Cause)
		}
		in.Await("the problem shows", shown)
		for _, commands := range [][]string{words("restart"), words("stop", "start")} {
			for _, command := range commands {
				in.RD("daemon", command)
			}
			assert.Assert(t, shown())
			assert.Equal(t, in.RD("get", "logs.keep"), "9")
		}
		got := in.Status().SettingsError
		assert.Equal(t, *got, control.SettingsError{File: path, Line: tc.want.Line, Column: tc.want.Column, Cause: got.Cause})
		assert.Assert(t, cmp.Regexp(regexp.QuoteMeta(path)+`(:3:10)?: `+tc.want.Cause, in.RD("status")))
		in.ExpectExit(3, words("config", "check"), tc.want.Cause)
	}

	in.RD("set", "vm.cpus=1")
	assert.Equal(t, in.RD("get", "logs.keep"), "9")
	assert.Assert(t, in.Status().SettingsError == nil)

	in.RD("daemon", "stop")
	assert.NilError(t, os.Remove(path))
	in.RD("daemon", "start")
	assert.Equal(t, in.RD("get", "logs.keep"), "5")
}

func TestConfigEdit(t *testing.T) {
	in := harness.New(t, harness.Options{Home: `it's $(odd)`})
	in.Configure("logs.keep = 1\n")
	edit := func(editor string) harness.Result {
		cmd := in.RDCommand("config", "edit")
		cmd.Env = append(cmd.Env, "VISUAL=", "EDITOR="+editor)
		return harness.Run(cmd)
	}
	in.Must(edit("sed -i s/1/2/"))
	assert.Equal(t, in.RD("get", "logs.keep"), "2")

	assert.Assert(t, cmp.Contains(edit("truncate -s0").Stderr, "the copy is empty, so nothing was changed"))
	assert.Assert(t, cmp.Contains(edit(`f() { echo >"$1.save"; false; }; f`).Stderr, "The editor's own files are kept in "))

	for editor, want := range map[string]struct {
		code       int
		says, kept string
	}{
		"seq 400000 >>":                         {3, "larger than the limit", "logs.keep = 2\n"},
		"sed -i s/2/-3/":                        {3, ":1:13: logs.keep = -3", "logs.keep = -3\n"},
		`f() { sed -i s/2/4/ "$1"; false; }; f`: {1, "the editor", "logs.keep = 4\n"},
		`f() { sed -i s/2/5/ "$1"; echo >>"$RD_HOME/rd.toml"; }; f`: {1, "was changed while you edited", "logs.keep = 5\n"},
	} {
		result := edit(editor)
		assert.Equal(t, result.Code, want.code, result.Stderr)
		assert.Assert(t, cmp.Contains(result.Stderr, want.says))
		_, draft, _ := strings.Cut(strings.TrimSpace(result.Stderr), "Your text is kept in ")
		assert.Assert(t, strings.HasPrefix(in.Read(draft), want.kept))
		assert.Equal(t, in.RD("get", "logs.keep"), "2")
	}
}

func TestWhatIsSetWithNoDaemonBecomesTheLastGoodSettings(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("set", "logs.keep=1")
	in.RD("daemon", "start")
	in.Signal(syscall.SIGKILL, "heart", "daemon")
	in.RD("set", "logs.keep=2")
	in.Configure("logs.keep =")
	in.RD("daemon", "start")
	assert.Equal(t, in.RD("get", "logs.keep"), "2")
}

func TestAListPastItsLimitIsRefused(t *testing.T) {
	in := harness.WithoutVM(t)
	in.Configure("vm.sysctls = [" + strings.Repeat(`"a.b=1",`, 120_000) + "]")
	in.ExpectExit(3, words("get", "vm.cpus"), "rd.toml:1:1", "vm.sysctls has more items than the limit of 10000")
}
