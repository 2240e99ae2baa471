package app

import (
	"errors"
	"os"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
)

// agreeable is an instance whose guest, if it is alive, has three processors.
type agreeable struct{ alive, created bool }

func (a agreeable) Created() bool { return a.created }
func (a agreeable) GuestRunsWith(s config.Settings) (int64, bool) {
	return 7, a.alive && s.VM.CPUs == 3
}
func (agreeable) ReachImage(config.Settings) error { return errors.New("it is out of reach") }

func (a agreeable) GuestAlive() bool               { return a.alive }
func (agreeable) CheckOwner() error                { return nil }
func (agreeable) CheckDiskSize(config.Size) error  { return nil }
func (agreeable) CheckImage(config.Settings) error { return nil }

func newStateStore(t *testing.T) StateStore {
	t.Helper()
	dir := t.TempDir()
	return StateStore{Paths: paths.Paths{Data: dir, Logs: dir, Config: dir + "/rd.toml"}, Instance: agreeable{}}
}

func TestVersion1StateOpens(t *testing.T) {
	l := newStateStore(t)
	const stored = `{"version": 1, "data": {"generation": 9, "running": true, "rebootedAt": 4, "deleteAt": 8, "settings": "vm.cpus = 3\n"}}`
	assert.NilError(t, os.WriteFile(l.Paths.State(), []byte(stored), 0o600))
	want := Desired{Generation: 9, Running: true, RebootedAt: 4, DeleteAt: 8, SettingsText: "vm.cpus = 3\n", Settings: config.Defaults()}
	want.Settings.VM.CPUs = 3
	got, err := l.Read()
	assert.NilError(t, err)
	assert.DeepEqual(t, got, want)
}

func TestTheLastGoodSettingsOutliveABadFile(t *testing.T) {
	l := newStateStore(t)
	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("vm.cpus = 3"), 0o600))
	started, err := l.Apply(Desired{}, messages.Start)
	assert.NilError(t, err)

	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("vm.cpus ="), 0o600))
	unchanged, err := l.Apply(started, messages.Reboot)
	assert.ErrorType(t, err, &config.Error{})
	started.Problem = &config.Error{File: l.Paths.Config, Line: 1, Column: 9, Cause: unchanged.Problem.Cause}
	assert.DeepEqual(t, unchanged, started)
	reopened, err := l.Open()
	assert.NilError(t, err)
	assert.DeepEqual(t, reopened, started)

	stopped, err := l.Apply(started, messages.Stop)
	assert.NilError(t, err)
	assert.Assert(t, !stopped.Running)
}

func TestOnlyAStartNeedsToBeStored(t *testing.T) {
	l := newStateStore(t)
	l.Paths.Data += "/missing"
	_, err := l.Apply(Desired{}, messages.Start)
	assert.ErrorContains(t, err, "saving the request")
	for _, change := range []messages.Change{messages.Stop, messages.Delete} {
		next, err := l.Apply(Desired{Running: true}, change)
		assert.NilError(t, err)
		assert.Assert(t, !next.Running)
	}
}

func TestAnEditIsNotAppliedToARunningGuestByARestart(t *testing.T) {
	l := newStateStore(t)
	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("vm.cpus = 99"), 0o600))
	for _, alive := range []bool{true, false} {
		l.Instance = agreeable{alive: alive}
		opened, err := l.Open()
		assert.NilError(t, err)
		assert.Equal(t, opened.Settings.VM.CPUs == 99, !alive)
	}
}

func TestSettingsThatCouldNotBeStoredAreStoredLater(t *testing.T) {
	l := newStateStore(t)
	l.Paths.Data += "/later"
	edit := messages.Edited{Data: []byte("logs.keep = 9")}
	assert.NilError(t, os.WriteFile(l.Paths.Config, edit.Data, 0o600))
	followed := l.ApplyEdit(Desired{}, edit)
	assert.Assert(t, followed.Unsaved)

	assert.NilError(t, os.Mkdir(l.Paths.Data, 0o700))
	assert.Assert(t, !l.ApplyEdit(followed, edit).Unsaved)
	stored, err := l.Read()
	assert.NilError(t, err)
	assert.Equal(t, stored.Settings.Logs.Keep, 9)
}

func TestRemovingABrokenFileWithNoDaemonGivesTheDefaults(t *testing.T) {
	l := newStateStore(t)
	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("logs.keep = 9"), 0o600))
	opened, err := l.Open()
	assert.NilError(t, err)
	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("logs.keep ="), 0o600))
	assert.Assert(t, l.Close(opened))

	assert.NilError(t, os.Remove(l.Paths.Config))
	opened, err = l.Open()
	assert.NilError(t, err)
	assert.DeepEqual(t, opened.Settings, config.Defaults())
}

func TestAGuestWhoseStateIsLostIsAdoptedOrStopped(t *testing.T) {
	for _, c := range []struct {
		record, settings string
		alive, running   bool
		says             string
	}{
		{"", "vm.cpus = 3", true, true, "was missing, so rd adopted the running VM"},
		{"{", "vm.cpus = 3", true, true, "was damaged, so rd adopted the running VM"},
		{"", "vm.cpus = 99", true, false, "rd stopped the VM"},
		{"", "vm.cpus = 3\nbroken", true, false, "rd stopped the VM"},
		{"", "vm.cpus = 3", false, false, "rd took the VM to be stopped"},
	} {
		l := newStateStore(t)
		l.Instance = agreeable{alive: c.alive, created: true}
		assert.NilError(t, os.WriteFile(l.Paths.Config, []byte(c.settings), 0o600))
		if c.record != "" {
			assert.NilError(t, os.WriteFile(l.Paths.State(), []byte(c.record), 0o600))
		}
		opened, err := l.Open()
		assert.NilError(t, err)
		assert.Assert(t, opened.Running == c.running && (opened.RebootedAt == 7) == c.running && opened.Generation >= opened.RebootedAt, "%+v", c)
		assert.Assert(t, cmp.Contains(opened.Lost, c.says))
		events, _ := os.ReadFile(l.Paths.Log(paths.EventsLog))
		assert.Assert(t, cmp.Contains(string(events), c.says))

		again, err := l.Open()
		assert.NilError(t, err)
		assert.Assert(t, again.Running == c.running && again.Lost == "", "%+v", c)
	}
}

func TestAStopThatCouldNotBeStoredIsNoLoss(t *testing.T) {
	l := newStateStore(t)
	l.Instance = agreeable{alive: true, created: true}
	assert.NilError(t, os.WriteFile(l.Paths.Config, []byte("vm.cpus = 3"), 0o600))
	assert.NilError(t, os.WriteFile(l.Paths.StoppedState(), nil, 0o600))
	opened, err := l.Open()
	assert.NilError(t, err)
	assert.Assert(t, !opened.Running && opened.Lost == "")
	_, err = l.Apply(opened, messages.Start)
	assert.NilError(t, err)
	_, err = os.Stat(l.Paths.StoppedState())
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestOnlyANewImageForARunningGuestMustBeInReach(t *testing.T) {
	l, running := newStateStore(t), Desired{Running: true, Settings: config.Defaults()}
	text := []byte("vm.image = 'https://images.example/a.qcow2'")
	assert.NilError(t, os.WriteFile(l.Paths.Config, text, 0o600))
	changed, err := l.Apply(running, messages.Reload)
	assert.NilError(t, err)

	l.Instance = agreeable{alive: true}
	_, err = l.Apply(running, messages.Reload)
	assert.ErrorContains(t, err, "rd.toml:1:1: it is out of reach")
	edited := l.ApplyEdit(running, messages.Edited{Data: text})
	assert.Assert(t, edited.Problem != nil && edited.Settings.Equal(running.Settings))
	_, err = l.Apply(changed, messages.Reload)
	assert.NilError(t, err)
}
