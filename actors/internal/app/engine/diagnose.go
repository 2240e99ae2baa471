package engine

import (
	"strconv"
	"strings"

	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

const (
	// idleSamples is how many samples during one unanswered ping, with no work done, make a hang.
	idleSamples = 3
	// failedStarts is how many restarts without an answer make a failure.
	failedStarts = 3
)

func (d daemon) silent(answeredBefore bool) messages.Finding {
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
	cutOff
)

// sample is what the guest's engine-state script prints.
type sample struct {
	symptom     symptom
	dataProblem string
	noSocket    bool
	system      string // systemd's state
	unit        string // the service's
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
		dataProblem: fields["DataProblem"], noSocket: fields["Socket"] == "missing",
		system: fields["System"], unit: fields["ActiveState"],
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
func (d daemon) diagnose(samples []sample, answeredBefore bool) (messages.Finding, remedy) {
	now := samples[len(samples)-1]
	switch {
	case now.dataProblem != "":
		return messages.No(messages.ReasonDataDiskDamaged, "the data disk does not mount, and rd has left it as it is: "+now.dataProblem+
			" Try `rd shell -- sudo e2fsck -y /dev/vdb` and `rd restart`, or start afresh with `rd delete`."), leaveAlone
	case now.system == "stopping":
		return messages.No(messages.ReasonStopping, "the guest is shutting down"), leaveAlone
	case now.restarts-samples[0].restarts >= failedStarts:
		return messages.No(control.ReasonFailed, d.program+" keeps exiting: "+now.lastLog+
			" See `rd shell -- journalctl -u "+d.service+"`. `rd restart` now replaces the system disk, and keeps your data."), leaveAlone
	case now.system != "starting" && now.system != "initializing" && (now.unit == "inactive" || now.unit == "failed" || now.unit == "active" && now.noSocket):
		return d.silent(answeredBefore), startService
	case hung(samples):
		return d.silent(answeredBefore), killService
	}
	return d.silent(answeredBefore), leaveAlone
}

// hung is false of an engine that works or wants to, however slowly, and of one that waits for others as it starts.
func hung(samples []sample) bool {
	if len(samples) < idleSamples {
		return false
	}
	recent := samples[len(samples)-idleSamples:]
	for _, s := range recent {
		frozen := strings.ContainsAny(s.threads, "Tt")
		if s.symptom != unanswered || s.pid == 0 || s.pid != recent[0].pid || s.ticks != recent[0].ticks ||
			strings.ContainsAny(s.threads, "RD") || s.unit != "active" && !frozen {
			return false
		}
	}
	return true
}
