package watcher

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestEachStateIsReportedOnceAndOnlyWhenQuiet(t *testing.T) {
	for looks, want := range map[string]string{
		"aaaaaa":    "..a...",
		"aabbcdddd": ".......d.",
		"aaabaaa":   "..a...a",
	} {
		var c calm
		reported := ""
		for _, state := range looks {
			if c.after(sighting{problem: string(state)}) {
				reported += string(state)
			} else {
				reported += "."
			}
		}
		assert.Equal(t, reported, want)
	}
}
