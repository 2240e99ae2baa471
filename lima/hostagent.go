package lima

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/lima-vm/lima/v2/pkg/hostagent"
	hostagentclient "github.com/lima-vm/lima/v2/pkg/hostagent/api/client"
	"github.com/lima-vm/lima/v2/pkg/hostagent/api/server"
	"go.uber.org/zap"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/lima/record"
	"example.com/rd/supervisor/process"
)

// RunHostagent is the hostagent process. It boots or adopts the guest and returns
// when that has ended. SIGINT powers the guest off; any other death leaves it running.
func (i *Instance) RunHostagent(ctx context.Context, log *zap.Logger) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	theDriver.instance, theDriver.interrupts, theDriver.log = i, interrupts, log

	agent, err := hostagent.New(ctx, config.LimaInstanceName, io.Discard, interrupts)
	if err != nil {
		return err
	}
	if err := store.Remove(i.paths.HostagentSocket()); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", i.paths.HostagentSocket())
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	server.AddRoutes(routes, &server.Backend{Agent: agent})
	api := &http.Server{Handler: routes, ReadHeaderTimeout: commandTimeout}
	defer api.Close()
	go api.Serve(listener) //nolint:errcheck // the daemon notices an API that does not answer

	if err := agent.Run(ctx); !errors.Is(err, errInterrupted) {
		return err
	}
	return nil
}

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
		Args: args, Output: io.MultiWriter(h.output, log), Record: record.At(i.paths.HostagentRecord()),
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
