package process

import (
	"fmt"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The gate gives a labelled process a variable with its identity and its label, which its descendants inherit.
const (
	labelVariable = "RD_PROCESS"
	awaitGate     = `unset ` + labelVariable + `; read -r ` + labelVariable + ` <&3 && { [ -z "$` + labelVariable + `" ] || export ` + labelVariable + `; }`
)

func (id Identity) startLine(label string) string {
	if label == "" {
		return ""
	}
	return fmt.Sprintf("%d %d %q", id.PID, id.StartTime, label)
}

// Labelled returns, by label, each process that Start started with one, if it or a descendant is alive.
// It misses a family whose members have all cleared their environment.
func Labelled() map[string]Identity {
	found := map[string]Identity{}
	bootID, _ := hostBootID()     // Without it nothing can have been started.
	procs, _ := procfs.AllProcs() // The same holds for /proc.
	for _, proc := range procs {
		var limit unix.Rlimit
		if unix.Prlimit(proc.PID, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
			continue
		}
		environment, _ := proc.Environ() // The process may have ended.
		for _, pair := range environment {
			line, isLabel := strings.CutPrefix(pair, labelVariable+"=")
			id, label := Identity{BootID: bootID}, ""
			// A variable can be copied anywhere, so only the mark proves that the process is of that family.
			if _, err := fmt.Sscanf(line, "%d %d %q", &id.PID, &id.StartTime, &label); isLabel && err == nil && limit.Cur == id.markValue() {
				found[label] = id
			}
		}
	}
	return found
}
