// Package hostagent runs Lima's hostagent, and keeps the instance folder that it needs. The daemon
// starts the process with Start and watches it. The process itself is rd again, and calls Run.
package hostagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	hostagentclient "github.com/lima-vm/lima/v2/pkg/hostagent/api/client"

	"example.com/rd/config/paths"
	"example.com/rd/config/procrecord"
	"example.com/rd/lima/internal/backend"
	"example.com/rd/lima/internal/bootlog"
	"example.com/rd/supervisor/process"
)

// Process is a hostagent process, as the daemon sees it.
type Process struct {
	*process.Process
	paths   paths.Paths
	machine func() (backend.Machine, error)
	output  *process.Tail
}

// Start runs a command that calls Run and prints its error last. The function machine returns the latest machine.
func Start(dirs paths.Paths, args []string, log io.Writer, machine func() (backend.Machine, error)) (*Process, error) {
	output := &process.Tail{Keep: 1}
	started, err := process.Start(process.Command{
		Args: args, Output: io.MultiWriter(output, log), Record: procrecord.Writer[process.Identity](dirs.HostagentRecord()),
		Label: procrecord.Label(dirs.Data, dirs.HostagentRecord()),
	})
	if err != nil {
		return nil, err
	}
	return &Process{Process: started, paths: dirs, machine: machine, output: output}, nil
}

// Recorded returns the latest hostagent, which may have ended, or none.
func Recorded(dirs paths.Paths) process.Identity {
	id, _ := procrecord.Read[process.Identity](dirs.HostagentRecord()) // a record that cannot be read names no process
	return id
}

// AwaitMachine returns the machine once the hostagent has started or adopted it.
func (p *Process) AwaitMachine(ctx context.Context) (backend.Machine, error) {
	for {
		if m, err := p.machine(); err != nil || m.Process.Alive() {
			return m, err
		}
		select {
		case <-ctx.Done():
			return backend.Machine{}, context.Cause(ctx)
		case <-p.Exited():
			return backend.Machine{}, p.Explain()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Explain says why the hostagent has exited. The error is a *backend.Ended if the machine's end was the cause.
func (p *Process) Explain() error {
	_ = p.Kill() // waits for the last of its output; the stop that follows reports a failure
	exit, _ := errors.AsType[*exec.ExitError](p.Err())
	// The command exits with this code when it prints an error, such as the driver's report of QEMU's end.
	const printedError = 1
	switch {
	case exit == nil:
		return bootlog.Ended(p.paths, "the hostagent was told to power the guest off")
	case exit.ExitCode() != printedError:
		return fmt.Errorf("the hostagent died (%w)", exit)
	}
	cause := strings.TrimPrefix(p.output.String(), "rd: ")
	if m, _ := p.machine(); m.Process.PID != 0 && !m.Process.Alive() {
		return bootlog.Ended(p.paths, cause)
	}
	return fmt.Errorf("the hostagent failed: %s", cause)
}

// Ping checks that the hostagent's API answers.
func (p *Process) Ping(ctx context.Context) error {
	client, err := hostagentclient.NewHostAgentClient(p.paths.HostagentSocket())
	if err != nil {
		return err
	}
	defer client.HTTPClient().CloseIdleConnections()
	_, err = client.Info(ctx)
	return err
}
