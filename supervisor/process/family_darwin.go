package process

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Descendants are recognised by a variable that the gate gives them, but macOS hides those of its own
// programs. Their session counts too while its leader lives; later, its number could be another process's.

const (
	familyVariable = "RD_FAMILY"
	awaitGate      = `read -r ` + familyVariable + ` <&3 && export ` + familyVariable
)

func (id Identity) startLine(string) string { return fmt.Sprint(id.markValue()) }

func (*Process) mark() error { return nil }

// family lists the live ones among the process and its descendants.
func (id Identity) family() []Identity {
	var family []Identity
	if id.Alive() {
		family = append(family, id)
	}
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid()) // then the process alone is found
	mark := fmt.Appendf(nil, "\x00%s=%d\x00", familyVariable, id.markValue())
	for _, proc := range procs {
		member, err := Identify(int(proc.Proc.P_pid))
		if err != nil || member == id {
			continue
		}
		// The last check ties the mark to this identity, not to a later holder of the pid.
		given, _ := unix.SysctlRaw("kern.procargs2", member.PID)
		session, _ := unix.Getsid(member.PID)
		if (bytes.Contains(given, mark) || session == id.PID && id.Alive()) && member.Alive() {
			family = append(family, member)
		}
	}
	return family
}
