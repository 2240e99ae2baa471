//go:build unix

package supervisor_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
	"example.com/rd/supervisor/process"
)

// runScript supervises a shell script, and returns its lines and its actor's events.
func runScript(t *testing.T, spec supervisor.Spec, script string, args ...string) (*supervisor.Tree, func() string, func(supervisor.EventKind) supervisor.Event) {
	t.Helper()
	reader, writer := io.Pipe()
	lines := make(chan string, 100)
	go func() {
		for scanner := bufio.NewScanner(reader); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	spec.Name = "job"
	spec.New = supervisor.Command{Args: append([]string{"sh", "-c", script, "sh"}, args...), Output: writer}.NewWorker
	events := make(chan supervisor.Event, 100)
	tree, err := supervisor.Start(t.Context(), supervisor.Spec{Name: "root", Children: []supervisor.Spec{spec}},
		supervisor.Options{OnEvent: func(event supervisor.Event) { events <- event }})
	assert.NilError(t, err)
	t.Cleanup(func() {
		assert.NilError(t, tree.Stop(context.Background(), supervisor.ReasonShutdown))
		writer.Close()
	})
	return tree, func() string { return <-lines }, func(kind supervisor.EventKind) supervisor.Event {
		for {
			if event := <-events; event.Kind == kind && event.Path == "job" {
				return event
			}
		}
	}
}

func identify(t *testing.T, pid string) process.Identity {
	t.Helper()
	number, err := strconv.Atoi(pid)
	assert.NilError(t, err)
	id, err := process.Identify(number)
	assert.NilError(t, err)
	return id
}

func TestCommandGetsAPoliteSignalAndItsArgumentsAsText(t *testing.T) {
	const odd = `$(id) "a b" ; *`
	tree, line, event := runScript(t, supervisor.Spec{StopTimeout: time.Minute},
		`exec 2>/dev/null; trap 'echo bye; exit' TERM; echo $$; echo "$1"; while :; do sleep 0.1; done`, odd)
	leader := identify(t, line())
	assert.Equal(t, line(), odd)
	assert.DeepEqual(t, tree.Snapshot().Children[0].Processes, []supervisor.Process{{Name: "job", PID: leader.PID}})

	assert.NilError(t, tree.Remove(t.Context(), "job"))
	assert.Equal(t, line(), "bye")
	assert.NilError(t, event(supervisor.Stopped).Err)
	_, err := process.Identify(leader.PID)
	assert.Assert(t, err != nil, "the process was not reaped")
}

func TestCommandThatIgnoresItsSignalIsKilledWithItsDescendants(t *testing.T) {
	tree, line, event := runScript(t, supervisor.Spec{StopTimeout: 200 * time.Millisecond},
		`trap '' TERM; (env -i setsid sh -c 'echo $$; exec sleep 600' &); echo $$; exec sleep 600`)
	first, second := identify(t, line()), identify(t, line())
	assert.NilError(t, tree.Remove(t.Context(), "job"))
	assert.ErrorIs(t, event(supervisor.Stopped).Err, supervisor.ErrStopTimeout)
	assert.Assert(t, !first.Alive() && !second.Alive())
}

func TestCommandExit(t *testing.T) {
	t.Run("with a status is a crash that takes the descendants", func(t *testing.T) {
		_, line, event := runScript(t, supervisor.Spec{Restart: supervisor.Temporary}, `setsid sleep 600 & echo $!; exit 7`)
		exit, ok := errors.AsType[*exec.ExitError](event(supervisor.Crashed).Err)
		assert.Assert(t, ok)
		assert.Equal(t, exit.ExitCode(), 7)
		event(supervisor.Removed)
		pid, err := strconv.Atoi(line())
		assert.NilError(t, err)
		orphan, _ := process.Identify(pid) // zero once it has been reaped
		assert.Assert(t, !orphan.Alive())
	})
	t.Run("with 0 is done", func(t *testing.T) {
		tree, _, event := runScript(t, supervisor.Spec{Restart: supervisor.Transient}, `true`)
		assert.Equal(t, event(supervisor.Stopped).Reason, supervisor.ReasonShutdown)
		assert.NilError(t, tree.Snapshot().Children[0].LastError)
	})
}

func TestCommandThatDoesNotExistFailsToStart(t *testing.T) {
	spec := supervisor.Spec{Name: "job", New: supervisor.Command{Args: []string{"no-such-program"}}.NewWorker}
	_, err := supervisor.Start(t.Context(), spec, supervisor.Options{})
	assert.ErrorIs(t, err, exec.ErrNotFound)
}
