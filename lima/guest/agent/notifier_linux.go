package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/rd/lima/guest/protocol"
)

// notifierDevice is the descriptor of the FUSE device in the notifier's process.
const notifierDevice = 3

// notifier applies the host's changes in a process of its own. That work waits for the relay's replies, and no signal
// ends such a wait. A relay that was killed during it would never exit, and would keep the port from its successor.
type notifier struct {
	command func() *exec.Cmd
	device  *os.File

	mu      sync.Mutex
	running *notifierProcess
}

type notifierProcess struct {
	cmd     *exec.Cmd
	changes io.WriteCloser
	applied io.ReadCloser
}

func (n *notifier) apply(ctx context.Context, changes []byte) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if n.running == nil {
		if n.running, err = n.start(); err != nil {
			return err
		}
	}
	p := n.running
	spare := context.AfterFunc(ctx, p.kill)
	if _, err = p.changes.Write(changes); err == nil {
		_, err = p.applied.Read(make([]byte, 1))
	}
	if !spare() || err != nil {
		p.kill()
		go p.cmd.Wait() //nolint:errcheck // It was killed.
		n.running = nil
	}
	return err
}

func (n *notifier) start() (*notifierProcess, error) {
	cmd := n.command()
	cmd.ExtraFiles, cmd.Stderr = []*os.File{n.device}, os.Stderr
	changes, inErr := cmd.StdinPipe()
	applied, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &notifierProcess{cmd, changes, applied}, nil
}

func (p *notifierProcess) kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	p.changes.Close()
	p.applied.Close()
}

// ApplyChanges is the body of the process that RelayShares starts. The folder is that of MountShares. It returns when the relay has gone.
func ApplyChanges(folder string) error {
	for {
		message, _, err := protocol.ReadMessage(os.Stdin, nil, protocol.MaxReply)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		changes, err := protocol.ParseChanges(message)
		if err != nil {
			return err
		}
		if changes.DropCaches {
			// A remount drops the unused names of this one filesystem, and their pages with them.
			if err := unix.Mount("", folder, "", unix.MS_REMOUNT|shareMountFlags, ""); err != nil {
				return os.NewSyscallError("remount", err)
			}
		}
		for _, invalidation := range changes.Invalidations {
			_, _ = unix.Write(notifierDevice, invalidation) // The kernel refuses one for a file that it has forgotten.
		}
		for _, event := range changes.Events {
			_, _ = unix.Write(notifierDevice, event.Invalidation)
			_ = replay(folder, event) // Its folder may have gone since.
		}
		if _, err := os.Stdout.Write([]byte{1}); err != nil {
			return err
		}
	}
}
