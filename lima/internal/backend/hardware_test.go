package backend

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
)

func TestExactlyTheSettingsThatSaySoRebootTheVM(t *testing.T) {
	const text = "processes.a.command = 'x'\n"
	before, err := config.Parse("", text)
	assert.NilError(t, err)
	for _, s := range before.Settings.List() {
		changed := slices.ContainsFunc(slices.Concat(s.Key.Choices, []string{"77", "7GiB", "1.33", "7s", "/src", "0.0.0.0", "a.b=1", "http://a", "10.0.0.0/8", `{"debug": true}`}), func(value string) bool {
			a, err := config.ParseAssignments([]string{s.Path.String() + "=" + value})
			if err != nil {
				return false
			}
			_, after, err := config.Source{Data: []byte(text)}.With(a)
			if err != nil || after.Settings.Equal(before.Settings) {
				return false
			}
			assert.Check(t, !HardwareFor(after.Settings, 0).Equal(HardwareFor(before.Settings, 0)) == (s.Key.Cost == config.RebootsVM), s.Path)
			return true
		})
		assert.Check(t, changed, "no sample value changes %s", s.Path)
	}
}
