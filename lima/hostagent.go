package lima

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	hostagentclient "github.com/lima-vm/lima/v2/pkg/hostagent/api/client"

	"example.com/rd/config/procrecord"
	"example.com/rd/supervisor/process"
)

// Hostagent is a hostagent process, as the daemon sees it.
type Hostagent struct {
	*process.Process
	instance *Instance
	output   *process.Tail
}

// StartHostagent runs a command that calls RunHostagent and prints its error last.
func (i *Instance) StartHostagent(args []string, log io.Writer) (*Hostagent, error) {
	h := &Hostagent{instance: i, output: &process.Tail{Keep: 1}}
	var err error
	h.Process, err = process.Start(process.Command{
		Args: args, Output: io.MultiWriter(h.output, log), Record: procrecord.Writer[process.Identity](i.paths.HostagentRecord()),
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// AwaitMachine returns the machine once the hostagent has started or adopted it.
func (h *Hostagent) AwaitMachine(ctx context.Context) (Machine, error) {
	for {
		if m, err := h.instance.Machine(); err != nil || m.QEMU.Alive() {
			return m, err
		}
		select {
		case <-ctx.Done():
			return Machine{}, context.Cause(ctx)
		case <-h.Exited():
			return Machine{}, h.Explain()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Explain says why a hostagent that has exited did so. It is an *Ended if QEMU's end was the cause.
func (h *Hostagent) Explain() error {
	_ = h.Kill() // waits for its last words; the stop that follows reports a failure
	exit, _ := errors.AsType[*exec.ExitError](h.Err())
	switch {
	case exit == nil:
		return h.instance.ended("the hostagent was told to power the guest off")
	case exit.ExitCode() != 1:
		return fmt.Errorf("the hostagent died (%w)", exit)
	}
	cause := strings.TrimPrefix(h.output.String(), "rd: ")
	if m, _ := h.instance.Machine(); m.QEMU.PID != 0 && !m.QEMU.Alive() {
		return h.instance.ended(cause)
	}
	return fmt.Errorf("the hostagent failed: %s", cause)
}

// Ping asks the hostagent's API for a sign of life.
func (h *Hostagent) Ping(ctx context.Context) error {
	client, err := hostagentclient.NewHostAgentClient(h.instance.paths.HostagentSocket())
	if err != nil {
		return err
	}
	defer client.HTTPClient().CloseIdleConnections()
	_, err = client.Info(ctx)
	return err
}
