package process

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Descendants are recognised by a mark in their RLIMIT_LOCKS, a limit that
// Linux no longer enforces. Every child inherits it, and it survives what loses
// a process group, a parent link or a variable: setsid, a double fork, env -i,
// setproctitle and our own death. Unlike a cgroup it needs no privilege. A
// process that resets that limit or changes user escapes.

// gatedCommand holds a new process in a shell until a line arrives on the gate,
// so it is marked before it can fork. The arguments are never parsed.
func gatedCommand(gate *os.File, program string, args []string) *exec.Cmd {
	const script = `read -r _ <&3 && exec "$0" "$@" 3<&-`
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, program}, args...)...)
	cmd.ExtraFiles = []*os.File{gate}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// markValue holds 61 bits of the identity's hash, far from any limit that a person would set.
func (id Identity) markValue() uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", id.PID, id.StartTime, id.BootID))
	return binary.BigEndian.Uint64(sum[:])>>3 | 1<<61
}

func (id Identity) mark() error {
	var limit unix.Rlimit
	if err := unix.Prlimit(id.PID, unix.RLIMIT_LOCKS, nil, &limit); err != nil {
		return err
	}
	limit.Cur = id.markValue()
	if err := unix.Prlimit(id.PID, unix.RLIMIT_LOCKS, &limit, nil); err != nil {
		return fmt.Errorf("marking the process needs the hard limit on file locks (ulimit -Hx) to be unlimited: %w", err)
	}
	return nil
}

// family lists the live ones among the process and its descendants.
func (id Identity) family() []Identity {
	var family []Identity
	if id.Alive() {
		family = append(family, id)
	}
	procs, _ := procfs.AllProcs() // without /proc nothing can have been started
	mark := id.markValue()
	for _, proc := range procs {
		if !hasMark(proc.PID, mark) {
			continue
		}
		// The second look ties the mark to this identity, not to an earlier holder of the pid.
		member, err := Identify(proc.PID)
		if err == nil && member != id && hasMark(proc.PID, mark) && member.Alive() {
			family = append(family, member)
		}
	}
	return family
}

// Adopted lists our children that Start started, in this process or in one whose orphans we took in.
func Adopted() []Identity {
	var children []Identity
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		if stat, err := proc.Stat(); err != nil || stat.PPID != os.Getpid() {
			continue
		}
		if id, err := Identify(proc.PID); err == nil && hasMark(id.PID, id.markValue()) {
			children = append(children, id)
		}
	}
	return children
}

func hasMark(pid int, mark uint64) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == mark
}
