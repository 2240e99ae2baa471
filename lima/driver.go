package lima

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/lima-vm/lima/v2/pkg/driver"
	"github.com/lima-vm/lima/v2/pkg/driver/qemu"
	"github.com/lima-vm/lima/v2/pkg/freeport"
	"github.com/lima-vm/lima/v2/pkg/limatype"
	"github.com/lima-vm/lima/v2/pkg/registry"
	"github.com/lima-vm/lima/v2/pkg/version"
	"go.uber.org/zap"

	"example.com/rd/config/paths"
	"example.com/rd/supervisor/process"
)

const driverName = "rd-qemu"

// theDriver is process-wide, as Lima's registry is. Only the hostagent process gives it an instance.
var theDriver = &qemuDriver{LimaQemuDriver: qemu.New()}

func init() {
	// Lima's own build sets this with a linker flag, which `go install` cannot pass.
	version.Version = Version()
	registry.Register(context.Background(), theDriver)
}

// qemuDriver is Lima's QEMU driver with our own command line. It adopts a QEMU
// that is running already, and leaves its QEMU running when it dies.
type qemuDriver struct {
	*qemu.LimaQemuDriver
	instance *Instance
	log      *zap.Logger
	// interrupts asks for an orderly stop.
	interrupts <-chan os.Signal
	exited     chan error
}

var errInterrupted = errors.New("asked to stop")

func (d *qemuDriver) Info(ctx context.Context) driver.Info {
	info := d.LimaQemuDriver.Info(ctx)
	info.Name = driverName
	info.Features.StaticSSHPort = true
	return info
}

// Configure picks the SSH port, as an adopted QEMU has one already.
func (d *qemuDriver) Configure(ctx context.Context, inst *limatype.Instance) (*driver.ConfiguredDriver, error) {
	if d.instance != nil {
		m, err := d.instance.Machine()
		if err == nil && !m.QEMU.Alive() {
			m.sshPort, err = freeport.TCP()
		}
		if err != nil {
			return nil, err
		}
		inst.SSHLocalPort = m.sshPort
	}
	if _, err := d.LimaQemuDriver.Configure(ctx, inst); err != nil {
		return nil, err
	}
	return &driver.ConfiguredDriver{Driver: d}, nil
}

func (d *qemuDriver) Start(ctx context.Context) (chan error, error) {
	m, err := d.instance.Machine()
	if err != nil {
		return nil, err
	}
	d.exited = make(chan error, 1)
	if m.QEMU.Alive() {
		d.log.Info("adopted QEMU", zap.Int("pid", m.QEMU.PID))
		go func() {
			err := m.QEMU.Wait(ctx)
			d.exited <- cmp.Or(err, errors.New(d.instance.panicOr("QEMU exited, or the guest powered off or rebooted")))
		}()
		return d.exited, nil
	}
	started, err := d.instance.launch(d.SSHLocalPort)
	if err != nil {
		return nil, err
	}
	d.log.Info("started QEMU", zap.Int("pid", started.PID))
	go func() { d.exited <- d.explainExit(started) }()
	return d.exited, nil
}

func (d *qemuDriver) explainExit(p *process.Process) error {
	<-p.Exited()
	if p.Err() == nil {
		return errors.New(d.instance.panicOr("the guest powered off or rebooted"))
	}
	if said := d.instance.lastLines(paths.QEMULog, 2); len(said) > 0 {
		return fmt.Errorf("QEMU exited (%w): %s", p.Err(), strings.Join(said, " "))
	}
	return fmt.Errorf("QEMU exited (%w)", p.Err())
}

// AdditionalSetupForSSH holds the hostagent here for the life of the guest. In
// plain mode its next steps only poll with `ssh` for a cloud-init that this guest
// lacks, which slows the boot and leaves a master process. The daemon proves
// readiness over its own connection instead.
func (d *qemuDriver) AdditionalSetupForSSH(ctx context.Context) error {
	select {
	case err := <-d.exited:
		return err
	case <-d.interrupts:
		d.log.Info("powering the guest off")
		return errors.Join(errInterrupted, d.Stop(ctx))
	}
}

func (d *qemuDriver) Stop(ctx context.Context) error { return d.instance.powerOff(ctx) }
