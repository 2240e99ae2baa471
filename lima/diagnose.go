package lima

import (
	"cmp"
	"fmt"

	"example.com/rd/config"
	"example.com/rd/config/procrecord"
	"example.com/rd/lima/internal/board"
	"example.com/rd/supervisor/process"
)

// DescribeAccel says how the guest will run, from what is known without running
// one. Emulation that the user has not chosen is an error.
func (i *Instance) DescribeAccel(accel config.Accel) (string, error) {
	if err := config.CheckPlatform(); err != nil {
		return "", err
	}
	if accel == config.AccelSoftware {
		return "software emulation, as vm.accel says", nil
	}
	known, tested := i.knownVerdict()
	switch problem := cmp.Or(board.AcceleratorProblem(), known.Problem); {
	case problem != "":
		return "", fmt.Errorf(`%s, so only slow software emulation works; vm.accel = "software" accepts that`, problem)
	case tested:
		return board.Accelerator + " has run a guest", nil
	}
	return board.Accelerator + " is there, but is unproven; the next boot tests it", nil
}

// Leftovers names what a daemon that died has left. It means nothing while one runs.
func (i *Instance) Leftovers() []string {
	var left []string
	if m, _ := i.Machine(); m.QEMU.Alive() {
		left = append(left, fmt.Sprintf("an unsupervised QEMU (pid %d)", m.QEMU.PID))
	}
	if id, _ := procrecord.Read[process.Identity](i.paths.HostagentRecord()); id.Alive() {
		left = append(left, fmt.Sprintf("an unsupervised hostagent (pid %d)", id.PID))
	}
	unfinished, _ := i.intended()
	for _, f := range unfinished {
		left = append(left, "the unfinished folder "+i.pathOf(f))
	}
	return left
}
