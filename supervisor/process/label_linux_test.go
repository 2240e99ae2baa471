package process

import (
	"crypto/rand"
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAFamilyIsFoundByItsLabelAlone(t *testing.T) {
	label := `a "label" \ $(with) spaces ` + rand.Text()
	p, err := Start(Command{Args: []string{"sh", "-c", "sleep 1000 &"}, Label: label})
	assert.NilError(t, err)
	defer p.Kill() //nolint:errcheck // The test checks the first kill.
	<-p.Exited()

	stranger := exec.Command("sleep", "1000")
	stranger.Env = []string{labelVariable + "=" + p.startLine(label)}
	assert.NilError(t, stranger.Start())
	defer func() { _ = stranger.Process.Kill(); _ = stranger.Wait() }()

	// A process has no environment for a moment while it executes a program.
	for Labelled()[label] != p.Identity {
		assert.Assert(t, len(p.family()) > 0)
	}
	assert.NilError(t, p.Kill())
	assert.Equal(t, Labelled()[label], Identity{}, "a copy of the variable proves nothing")
}
