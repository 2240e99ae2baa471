package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

const (
	// hangSamples is how many samples must show no work, during one unanswered ping, to prove a hang.
	hangSamples = 3
	// maxFailedStarts is how many starts in a row may fail before rd acts.
	maxFailedStarts = 3
	// maxRepairs is how often rd starts the service without an answer, before that counts as a failure.
	maxRepairs = 2
	// failedRepairSamples is how many samples lie between the attempts that follow.
	failedRepairSamples = 60
)

func (d daemon) notAnswering(answeredBefore bool) messages.Finding {
	if answeredBefore {
		return messages.No(messages.ReasonNotAnswering, "waiting for "+d.title+" to answer")
	}
	return messages.No(messages.ReasonStarting, "starting "+d.title)
}

// symptom is why a sample was taken.
type symptom int

const (
	unanswered symptom = iota
	unreachable
	disconnected
)

// sample is what the guest's engine-state script prints.
type sample struct {
	symptom symptom
	// repairs is how often rd had started the service after a failure, since its last answer.
	repairs     int
	dataProblem string
	noSocket    bool
	system      string // systemd's own state
	unit        string // the service's state
	pid         int
	restarts    int
	threads     string // one state letter for each thread
	ticks       int
	lastLog     string
}

func parseSample(output string) sample {
	fields := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(line, "=")
		fields[name] = strings.TrimSpace(value)
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(fields[name]) // The field is absent while there is no process.
		return n
	}
	return sample{
		dataProblem: fields["DataProblem"], noSocket: fields["Socket"] == "missing",
		system: fields["System"], unit: fields["ActiveState"],
		pid: number("MainPID"), restarts: number("NRestarts"),
		threads: fields["Threads"], ticks: number("Ticks"), lastLog: fields["LastLog"],
	}
}

// repair is what to do about an engine that does not answer.
type repair int

const (
	noRepair repair = iota
	startService
	killService
)

// diagnose says why an engine does not answer, from the samples since its last answer, oldest first.
func (d daemon) diagnose(samples []sample, answeredBefore bool) (messages.Finding, repair) {
	now := samples[len(samples)-1]
	sinceRepair := samples[slices.IndexFunc(samples, func(s sample) bool { return s.repairs == now.repairs }):]
	down := isDown(sinceRepair)
	switch {
	case now.dataProblem != "":
		return messages.No(messages.ReasonDataDiskDamaged, "the data disk does not mount, and rd has left it as it is: "+now.dataProblem+
			" Try `rd shell -- sudo e2fsck -y /dev/vdb` and `rd restart`, or start afresh with `rd delete`."), noRepair
	case now.system == "stopping":
		return messages.No(messages.ReasonStopping, "the guest is shutting down"), noRepair
	case now.repairs > maxRepairs || now.repairs == maxRepairs && down:
		failed := messages.No(control.ReasonFailed, d.program+" keeps exiting: "+lastLog(samples)+
			" See `rd shell -- journalctl -u "+d.service+"`. `rd restart` now replaces the system disk, and keeps your data.")
		if down && len(sinceRepair) >= failedRepairSamples {
			return failed, startService
		} else if hung(samples) {
			return failed, killService
		}
		return failed, noRepair
	case down:
		return d.notAnswering(answeredBefore), startService
	case hung(samples):
		return d.notAnswering(answeredBefore), killService
	}
	return d.notAnswering(answeredBefore), noRepair
}

// isDown reports whether the engine will not come without help: systemd has given up, or restarts it in vain.
func isDown(samples []sample) bool {
	now := samples[len(samples)-1]
	// systemd counts from 0 again after each start by hand.
	fewest := slices.MinFunc(samples, func(a, b sample) int { return cmp.Compare(a.restarts, b.restarts) })
	booted := now.system != "starting" && now.system != "initializing"
	return now.restarts-fewest.restarts >= maxFailedStarts ||
		booted && (now.unit == "inactive" || now.unit == "failed" || now.unit == "active" && now.noSocket)
}

// lastLog returns the latest line of the engine's log that a sample has.
func lastLog(samples []sample) (line string) {
	for _, s := range samples {
		line = cmp.Or(s.lastLog, line)
	}
	return line
}

// hung reports whether the engine is stuck. One that is running, runnable or waiting for the disk
// is not, however slow it is. Nor is one that waits for other services as it starts.
func hung(samples []sample) bool {
	if len(samples) < hangSamples {
		return false
	}
	recent := samples[len(samples)-hangSamples:]
	for _, s := range recent {
		frozen := strings.ContainsAny(s.threads, "Tt")
		if s.symptom != unanswered || s.pid == 0 || s.pid != recent[0].pid || s.ticks != recent[0].ticks ||
			strings.ContainsAny(s.threads, "RD") || s.unit != "active" && !frozen {
			return false
		}
	}
	return true
}
