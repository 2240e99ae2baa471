package process

import (
	"fmt"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Descendants are recognised by a mark in their RLIMIT_LOCKS, a limit that
// Linux no longer enforces. Every child inherits it, and it survives what loses
// a process group, a parent link or a variable: setsid, a double fork, env -i,
// setproctitle and our own death. Unlike a cgroup it needs no privilege. A
// process that resets that limit or changes user escapes.

func (p *Process) mark() error {
	id := p.Identity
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
		// The second check ties the mark to this identity, not to an earlier holder of the pid.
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
