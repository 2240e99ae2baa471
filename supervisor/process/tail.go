package process

import (
	"bytes"
	"strings"
	"sync"
)

// maxLine is how much of a line a Tail keeps.
const maxLine = 4096

// Tail is a writer that keeps the last lines of a process's output, for an error message.
type Tail struct {
	Keep int
	// OnLine, if set, gets each line as it ends.
	OnLine func(string)

	mu      sync.Mutex
	lines   []string
	partial []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(data) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		t.partial = append(t.partial, piece[:min(len(piece), maxLine-len(t.partial))]...)
		if !ended {
			break
		}
		line := string(t.partial)
		t.partial = t.partial[:0]
		t.lines = append(t.lines, line)
		t.lines = t.lines[max(len(t.lines)-t.Keep, 0):]
		if t.OnLine != nil {
			t.OnLine(line)
		}
	}
	return len(data), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.Join(t.lines, "\n") + "\n" + string(t.partial))
}
