package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

func TestAutostartWritesAUnitThatSystemdReadsAsMeant(t *testing.T) {
	t.Parallel()
	in := rig.New(t, rig.Options{Home: `a "b" 100% $HOME\é`, Account: rig.Ordinary(t)})
	in.Env = append(in.Env, "RD_INSTANCE=work", "XDG_RUNTIME_DIR="+in.Root, "KUBECONFIG=/first:second", "https_proxy=http://me:secret@127.0.0.1:9")
	unit := in.RD("autostart", "enable")
	in.Refused(0, words("autostart", "enable"), "set network.proxy")
	assert.Assert(t, cmp.Len(in.Processes(), 0))

	verified := rig.Run(in.Command("systemd-analyze", "--user", "--man=no", "verify", unit))
	assert.Equal(t, in.Must(verified)+verified.Stderr, "")
	// This prints what a login would start, as systemd has understood it.
	atLogin := func() string {
		return in.Must(rig.Run(in.Command("/lib/systemd/systemd", "--user", "--test", "--no-pager")))
	}
	parsed := atLogin()
	for _, want := range words(
		"Action: "+filepath.Base(unit)+" -> start", "Environment: RD_HOME="+in.Home+"\n", "UnsetEnvironment: XDG_DATA_HOME\n",
		rig.Binary()+" start --instance work", rig.Binary()+" daemon stop --instance work",
	) {
		assert.Check(t, strings.Contains(parsed, want), want)
	}
	assert.Check(t, strings.Contains(parsed, "Environment: KUBECONFIG=/first:/second\n"), "the rig works in /")
	assert.Check(t, !strings.Contains(parsed, "me:secret"))
	assert.Assert(t, cmp.Contains(in.Try("delete", "--yes").Stderr, "rd autostart disable"))

	in.RD("daemon", "start")
	in.Refused(0, words("autostart", "disable"), "the unit's file stays")
	assert.Assert(t, !strings.Contains(atLogin(), filepath.Base(unit)))
	in.RD("daemon", "stop")
	in.RD("autostart", "disable")
	in.RD("autostart", "disable")
	assert.Equal(t, in.Must(rig.Run(in.Command("find", in.Root+"/home", "!", "-type", "d"))), "")

	assert.NilError(t, os.WriteFile(unit, []byte("# mine\n"), 0o644))
	in.Refused(1, words("autostart", "enable"), "not one that rd wrote")
	in.Refused(1, words("autostart", "disable"), "not one that rd wrote")
}
