package ui

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/messages/control"
)

func TestTree(t *testing.T) {
	now := time.Now()
	root := control.Node{
		Name: "root", Strategy: "one_for_one", State: control.ActorRunning, Since: now.Add(-26 * time.Hour),
		Processes: []control.Process{{Name: "daemon", PID: 7}},
		Children: []control.Node{
			{Name: "a", Strategy: "rest_for_one", State: control.ActorRunning, Since: now.Add(-61 * time.Second), Children: []control.Node{
				{Name: "x", State: control.ActorFailed, Restarts: 5, LastError: "two\nlines\x1b[2J"},
			}},
			{Name: "b", State: control.ActorWaiting},
		},
	}
	const want = `
ACTOR      STRATEGY      STATE    UPTIME  RESTARTS  PIDS      LAST ERROR
root       one_for_one   running  1d02h   0         daemon=7  -
├── a      rest_for_one  running  1m01s   0         -         -
│   └── x  -             failed   -       5         -         two lines [2J
└── b      -             waiting  -       0         -         -
`
	assert.Equal(t, "\n"+Tree(root, Style{}, now), want)
	assert.Equal(t, "\n"+colourCodes.ReplaceAllString(Tree(root, Style{Colour: true}, now), ""), want)
}

func TestProgressInAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := NewProgress(&out)
		for _, stage := range []string{"one", "one", "", "two"} {
			p.Stage(stage)
			p.Warn("slow")
			time.Sleep(30 * time.Second)
		}
		p.Done("done")
		assert.Equal(t, out.String(), "[0s] one\nwarning: slow\n[1m30s] two\n[2m00s] done\n")
	})
}
