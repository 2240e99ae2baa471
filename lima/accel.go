package lima

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/procrecord"
	"example.com/rd/config/store"
	"example.com/rd/lima/internal/board"
	"example.com/rd/lima/internal/image"
	"example.com/rd/lima/internal/qmp"
	"example.com/rd/supervisor/process"
)

// probeTimeout is several times what software emulation would need.
const probeTimeout = 30 * time.Second

// verdict is the outcome of a probe, which holds until the host reboots.
type verdict struct {
	HostBootID string `json:"hostBootId"`
	// Problem is empty if acceleration works.
	Problem string `json:"problem"`
}

func (i *Instance) chooseAccel(ctx context.Context, p Preparation) (emulated bool, warning string, err error) {
	if p.Hardware.Accel == config.AccelSoftware {
		return true, "", nil
	}
	problem, err := i.accelProblem(ctx, p)
	switch {
	case err != nil || problem == "":
		return false, "", err
	case p.Hardware.Accel == config.AccelHardware:
		return false, "", board.NoAcceleration(problem)
	}
	return true, fmt.Sprintf(`using software emulation, which is many times slower, because %s; vm.accel = "software" hides this warning`, problem), nil
}

func (i *Instance) accelProblem(ctx context.Context, p Preparation) (string, error) {
	if problem := board.AcceleratorProblem(); problem != "" {
		return problem, nil
	}
	// Someone who insists on hardware may have just mended it.
	if known, tested := i.knownVerdict(); tested && (known.Problem == "" || p.Hardware.Accel == config.AccelAuto) {
		return known.Problem, nil
	}

	p.Stage("testing hardware acceleration")
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	problem, err := i.probe(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// Not remembered: the host may only have been busy.
		return fmt.Sprintf("%s did not boot a kernel within %v", board.Accelerator, probeTimeout), nil
	} else if err != nil {
		return "", err
	}
	return problem, store.Write(i.paths.AccelRecord(), verdict{HostBootID: hostBootID(), Problem: problem})
}

func (i *Instance) knownVerdict() (verdict, bool) {
	if known, err := store.Read[verdict](i.paths.AccelRecord()); err == nil && known.HostBootID == hostBootID() {
		return known, true
	}
	return verdict{}, false
}

func hostBootID() string {
	self, _ := process.Identify(os.Getpid()) // without /proc, no guest starts anyway
	return self.BootID
}

// probe boots the real kernel with no disk and no network, until it looks for its
// root. Nothing less is proof: a broken KVM can run the firmware and fail later.
func (i *Instance) probe(ctx context.Context) (problem string, err error) {
	qemu, err := board.This.QEMU.Path()
	if err != nil {
		return "", err
	}
	var booted atomic.Bool
	output := &process.Tail{Keep: 1, OnLine: func(line string) {
		if strings.Contains(line, "Unable to mount root fs") {
			booted.Store(true)
		}
	}}
	p, err := i.startQEMU(process.Command{
		Args: slices.Concat([]string{qemu}, board.This.Args(false), monitorArgs(commandChannel), []string{
			"-m", "256", "-serial", "stdio",
			"-kernel", filepath.Join(i.paths.System(), image.Kernel), "-append", board.This.Console + " quiet panic=-1",
		}),
		Output: output,
		Record: procrecord.Writer[process.Identity](i.paths.ProbeRecord()),
	})
	if err != nil {
		return "", err
	}
	stuck, err := i.awaitProbe(ctx, p)
	if err := errors.Join(err, p.Kill(), store.Remove(i.paths.ProbeRecord())); err != nil {
		return "", err
	}
	switch {
	case booted.Load():
		return "", nil
	case stuck:
		return board.Accelerator + " stops with an internal error when it runs a guest", nil
	default:
		return fmt.Sprintf("%s cannot run a guest (%s)", board.Accelerator, output), nil
	}
}

func (i *Instance) awaitProbe(ctx context.Context, p *process.Process) (stuck bool, err error) {
	for {
		select {
		case <-p.Exited():
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
		if monitor, err := qmp.Dial(ctx, commandChannel.address(i.paths, p.Identity)); err == nil {
			state, _ := monitor.RunState(ctx)
			monitor.Close()
			if state == qmp.InternalError {
				return true, nil
			}
		}
	}
}
