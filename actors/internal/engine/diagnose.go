package engine

import (
	"strconv"
	"strings"

	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

const (
	// idleSamples is how many unanswered pings in a row, with no work done, make a hang.
	idleSamples = 3
	// failedStarts is how many restarts without an answer make a failure.
	failedStarts = 3
)

var starting = messages.No(messages.ReasonStarting, "starting Docker")

// sample is what the guest's engine-state script prints.
type sample struct {
	dataProblem string
	system      string // systemd's state
	unit        string // docker.service's
	pid         int
	restarts    int
	threads     string // a state letter for each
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
		n, _ := strconv.Atoi(fields[name]) // absent while there is no process
		return n
	}
	return sample{
		dataProblem: fields["DataProblem"], system: fields["System"], unit: fields["ActiveState"],
		pid: number("MainPID"), restarts: number("NRestarts"),
		threads: fields["Threads"], ticks: number("Ticks"), lastLog: fields["LastLog"],
	}
}

type remedy int

const (
	leaveAlone remedy = iota
	startService
	killService
)

// diagnose judges an engine that does not answer by its samples since it last did, oldest first.
func diagnose(samples []sample, answeredBefore bool) (messages.Finding, remedy) {
	now := samples[len(samples)-1]
	silent := starting
	if answeredBefore {
		silent = messages.No(messages.ReasonNotAnswering, "waiting for Docker to answer")
	}
	switch {
	case now.dataProblem != "":
		return messages.No(messages.ReasonDataDiskDamaged, "the data disk does not mount, and rd has left it as it is: "+now.dataProblem+
			" Try `rd shell -- sudo e2fsck -y /dev/vdb` and `rd restart`, or start afresh with `rd delete`."), leaveAlone
	case now.system == "stopping":
		return messages.No(messages.ReasonStopping, "the guest is shutting down"), leaveAlone
	case now.restarts-samples[0].restarts >= failedStarts:
		return messages.No(control.ReasonFailed, "dockerd keeps exiting: "+now.lastLog+" See `rd shell -- journalctl -u docker`."), leaveAlone
	case now.system != "starting" && now.system != "initializing" && (now.unit == "inactive" || now.unit == "failed"):
		return silent, startService
	case hung(samples):
		return silent, killService
	}
	return silent, leaveAlone
}

// hung is false of an engine that works or wants to, however slowly, and of one that waits for others as it starts.
func hung(samples []sample) bool {
	if len(samples) < idleSamples {
		return false
	}
	recent := samples[len(samples)-idleSamples:]
	for _, s := range recent {
		frozen := strings.ContainsAny(s.threads, "Tt")
		if s.pid == 0 || s.pid != recent[0].pid || s.ticks != recent[0].ticks ||
			strings.ContainsAny(s.threads, "RD") || s.unit != "active" && !frozen {
			return false
		}
	}
	return true
}
