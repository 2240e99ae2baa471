package supervisor_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/windows"
	"gotest.tools/v3/assert"

	"example.com/rd/supervisor"
	"example.com/rd/supervisor/process"
)

const roleVariable = "COMMAND_TEST_ROLE"

// Windows has no shell to script, so this program plays the commands. A parent starts a
// detached child and prints its argument, and each prints its pid and ignores Ctrl-Break.
func init() {
	role := os.Getenv(roleVariable)
	if role == "" {
		return
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if role == "parent" {
		child := exec.Command(os.Args[0])
		child.Env = []string{roleVariable + "=child"}
		child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
		if err := child.Start(); err != nil {
			panic(err)
		}
		fmt.Printf("%d\n%d\n%s\n", os.Getpid(), child.Process.Pid, os.Args[1])
	}
	time.Sleep(10 * time.Minute)
	os.Exit(0)
}

func parentAndChild(t *testing.T) (tree *supervisor.Tree, parent, child process.Identity) {
	t.Helper()
	const odd = `%PATH% "a b" & \ ^`
	program, err := os.Executable()
	assert.NilError(t, err)
	reader, writer := io.Pipe()
	command := supervisor.Command{Args: []string{program, odd}, Env: append(os.Environ(), roleVariable+"=parent"), Output: writer}
	job := supervisor.Spec{Name: "job", New: command.NewWorker, Restart: supervisor.Temporary, StopTimeout: 200 * time.Millisecond}
	tree, err = supervisor.Start(t.Context(), supervisor.Spec{Name: "root", Children: []supervisor.Spec{job}}, supervisor.Options{})
	assert.NilError(t, err)
	lines := bufio.NewScanner(reader)
	for _, id := range []*process.Identity{&parent, &child} {
		assert.Assert(t, lines.Scan())
		pid, err := strconv.Atoi(lines.Text())
		assert.NilError(t, err)
		*id, err = process.Identify(pid)
		assert.NilError(t, err)
	}
	assert.Assert(t, lines.Scan())
	assert.Equal(t, lines.Text(), odd)
	return tree, parent, child
}

func TestAStopEndsADetachedDescendant(t *testing.T) {
	tree, parent, child := parentAndChild(t)
	assert.Assert(t, parent.Alive() && child.Alive())
	assert.NilError(t, tree.Remove(t.Context(), "job"))
	assert.Assert(t, !parent.Alive() && !child.Alive())
	assert.NilError(t, tree.Stop(t.Context(), supervisor.ReasonShutdown))
}

func TestACrashEndsTheDescendantsButAReusedPidIsLeftAlone(t *testing.T) {
	tree, parent, child := parentAndChild(t)
	earlier := parent
	earlier.StartTime--
	assert.ErrorIs(t, earlier.Signal(syscall.SIGKILL), os.ErrProcessDone)
	assert.NilError(t, earlier.Kill())
	assert.Assert(t, parent.Alive() && child.Alive())

	assert.NilError(t, parent.Signal(syscall.SIGKILL))
	assert.NilError(t, child.Wait(t.Context()))
	assert.NilError(t, tree.Stop(t.Context(), supervisor.ReasonShutdown))
}
