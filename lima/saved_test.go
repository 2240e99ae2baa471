package lima

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

func TestASavedGuestGoesOnOnlyIfNothingHasChanged(t *testing.T) {
	type scene struct {
		*Instance
		saved     savedRecord
		fastStart bool
	}
	write := func(path, text string) { assert.NilError(t, os.WriteFile(path, []byte(text), 0o600)) }
	for _, tc := range []struct {
		coldBecause string
		change      func(*scene)
	}{
		{"", func(*scene) {}},
		{"", func(s *scene) { s.fastStart, s.saved.SleptAt = false, 7 }},
		{"vm.fastStart is off", func(s *scene) { s.fastStart = false }},
		{"a reboot was asked for", func(s *scene) { s.saved.Plan.Hardware.RebootedAt++ }},
		{"the VM's settings have changed", func(s *scene) { s.saved.Plan.Hardware.CPUs++ }},
		{"the shared folders have changed", func(s *scene) { s.saved.Plan.Sharing.Shares = config.Shares{{Path: "/gone"}} }},
		{"its SSH keys have changed", func(s *scene) { s.saved.Plan.Keys = "other" }},
		{"the guest image has changed", func(s *scene) { s.saved.Platform.Image = "other" }},
		{"QEMU has changed", func(s *scene) { s.saved.Platform.QEMU = "other" }},
		{"the host's processor has changed", func(s *scene) { s.saved.Platform.Host = "other" }},
		{"QEMU's options have changed", func(s *scene) { s.saved.Platform.Arguments = "other" }},
		{"a disk has changed since it was saved", func(s *scene) { write(s.paths.DataDisk(), "other") }},
		{"its saved state is damaged", func(s *scene) { write(s.paths.SavedState(), "memorz") }},
		{"its saved state is damaged", func(s *scene) { assert.NilError(t, os.Remove(s.paths.SavedState())) }},
	} {
		i := withDisks(t)
		write(i.paths.SavedState(), "memory")
		sum, err := checksum(t.Context(), i.paths.SavedState())
		assert.NilError(t, err)
		s := scene{i, savedRecord{Platform: i.platformFor(plan{}), Disks: i.diskStamps(), Checksum: sum}, true}
		tc.change(&s)
		assert.NilError(t, store.Write(i.paths.SavedRecord(), s.saved))

		resuming, coldBecause, err := i.vetSaved(t.Context(), plan{}, s.fastStart)
		assert.NilError(t, err)
		assert.Equal(t, coldBecause, tc.coldBecause)
		assert.Equal(t, resuming, coldBecause == "")
		for _, wanted := range []bool{resuming, false} {
			file, err := i.takeSaved()
			assert.NilError(t, err)
			assert.Equal(t, file != nil, wanted, coldBecause)
			file.Close()
		}
		assert.Equal(t, store.Stamp(i.paths.SavedState())+store.Stamp(i.paths.SavedRecord()), "")
	}
}

func TestQEMUsForwardsAreReadWithoutThatOfSSH(t *testing.T) {
	const table = `Hub -1 (net):
  Protocol[State]    FD  Source Address  Port   Dest. Address  Port RecvQ SendQ
  TCP[ESTABLISHED]   31       127.0.0.1 40001    192.168.5.15  8080     0     0
  TCP[HOST_FORWARD]  30       127.0.0.1 40001    192.168.5.15  8080     0     0
  TCP[HOST_FORWARD]  12       127.0.0.1 40000    192.168.5.15    22     0     0
`
	assert.Assert(t, cmp.DeepEqual(parseForwards(table), map[int]uint16{40001: 8080}))
}
