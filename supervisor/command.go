package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"syscall"

	"example.com/rd/supervisor/process"
)

// Command describes an OS process for a worker to own, along with everything
// that it starts, however that detaches itself.
//
// The process's exit with status 0 counts as [ErrDone], and any other as a crash
// that wraps an [os/exec.ExitError]. A stop sends StopSignal to the process and
// its descendants, kills those left at the spec's StopTimeout, and waits until
// all have gone.
//
// On macOS a descendant that clears its environment, or is one of the system's programs,
// escapes once it has left the session or the process has gone. On Windows any signal
// but SIGKILL is Ctrl-Break, which needs a console, and all end when this program does.
type Command struct {
	// Args are the program, looked up in PATH, and its arguments.
	Args []string
	// Dir is the working directory; empty keeps ours.
	Dir string
	// Env holds NAME=value pairs; nil keeps ours.
	Env []string
	// Output gets standard output and standard error; nil discards them.
	Output io.Writer
	// StopSignal asks the processes to end. The default is SIGTERM.
	StopSignal syscall.Signal
}

// NewWorker is for [Spec.New].
func (c Command) NewWorker() Worker { return &commandWorker{command: c} }

type commandWorker struct {
	command Command
	process *process.Process
}

func (w *commandWorker) Start(_ context.Context, self *Self) error {
	c := w.command
	started, err := process.Start(process.Command{Args: c.Args, Dir: c.Dir, Env: c.Env, Output: c.Output})
	if err != nil {
		return err
	}
	w.process = started
	self.SetProcesses(Process{Name: self.runner.node.record.spec.Name, PID: started.PID})
	self.Go(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-started.Exited():
			return fmt.Errorf("%s: %w", c.Args[0], cmp.Or(started.Err(), ErrDone))
		}
	})
	return nil
}

func (*commandWorker) Receive(Message) error { return nil }

func (w *commandWorker) Stop(ctx context.Context, _ StopReason) error {
	if w.process == nil {
		return nil
	}
	return w.process.Stop(ctx, cmp.Or(w.command.StopSignal, syscall.SIGTERM))
}
