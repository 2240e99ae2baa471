package processes

import (
	"fmt"
	"maps"
	"slices"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// state is what is desired and what has been observed.
type state struct {
	spec *messages.ProcessesSpec
	// cleared says that nothing is left of an earlier daemon's programs.
	cleared bool
	members map[string]*member // by ID
	// alive holds the recorded programs that were running after the last stop that went wrong.
	alive alive
}

// member is a program that has been added as a child.
type member struct {
	config.Process
	phase phase
	// cause is why it last crashed, until it starts again.
	cause error
}

func (m *member) hasProcess() bool { return m.phase == added || m.phase == running }

type phase int

const (
	added phase = iota
	running
	restarting
	// finished is a transient program after its success.
	finished
	parked
	// gone is a temporary program after its end, which is remembered so that it runs once.
	gone
	leaving
)

func (s *state) childEvent(id string, event supervisor.Event) {
	if event.Kind == supervisor.Started {
		delete(s.alive, id)
	}
	m := s.members[id]
	switch {
	case m == nil:
	case m.phase == leaving:
		if event.Kind == supervisor.Removed {
			delete(s.members, id)
		}
	case event.Kind == supervisor.Started:
		m.phase, m.cause = running, nil
	case event.Kind == supervisor.Crashed:
		m.phase, m.cause = restarting, event.Err
	case event.Kind == supervisor.Parked:
		m.phase, m.cause = parked, event.Err
	case event.Kind == supervisor.Restarting:
		m.phase = restarting
	case event.Kind == supervisor.Removed:
		m.phase = gone
	case event.Kind == supervisor.Stopped && event.Reason == supervisor.ReasonShutdown && m.Restart == config.Transient:
		m.phase = finished
	}
}

func (s *state) wanted() config.Processes {
	if !s.spec.Running {
		return nil
	}
	return s.spec.Processes
}

func (s *state) inOrder() (members []*member) {
	for _, id := range slices.Sorted(maps.Keys(s.members)) {
		members = append(members, s.members[id])
	}
	return members
}

func (s *state) outdated() map[string]bool {
	var present config.Processes
	for _, m := range s.inOrder() {
		present = append(present, m.Process)
	}
	return present.Outdated(s.wanted())
}

// retryMembers names the members that are to stay, and forgets the failures of those that are parked.
func (s *state) retryMembers() (names []string) {
	outdated := s.outdated()
	for _, m := range s.inOrder() {
		if outdated[m.ID()] || m.phase == leaving {
			continue
		}
		if names = append(names, m.Name); m.phase == parked {
			m.phase, m.cause = restarting, nil
		}
	}
	return names
}

// survivors are the IDs of programs that could not be ended.
func (s *state) survivors() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.alive)), func(id string) bool { return s.members[id] != nil })
}

// isNeeded reports whether another member needs a program. Waiting for that makes them stop in the reverse order of their needs.
func (s *state) isNeeded(id string) bool {
	return slices.ContainsFunc(s.inOrder(), func(m *member) bool { return slices.Contains(m.Needs, id) })
}

// forgetOutdated drops the outdated members that have left the tree already, as no Removed event will come for them.
func (s *state) forgetOutdated() {
	for count := -1; count != len(s.members); {
		count = len(s.members)
		for id := range s.outdated() {
			if s.members[id].phase == gone && !s.isNeeded(id) {
				delete(s.members, id)
			}
		}
	}
}

func (s *state) toRemove() []*member {
	outdated := s.outdated()
	return slices.DeleteFunc(s.inOrder(), func(m *member) bool { return !outdated[m.ID()] || m.phase == leaving || s.isNeeded(m.ID()) })
}

// toAdd returns the programs that are due to start. It waits for the outdated ones to go, as they may hold a port or a file that a new one wants.
func (s *state) toAdd() (due config.Processes) {
	if !s.cleared || s.stopping() {
		return nil
	}
	for _, p := range s.wanted() {
		if s.members[p.ID()] == nil && s.unmetNeed(p) == "" {
			due = append(due, p)
		}
	}
	return due
}

func (s *state) stopping() bool {
	return len(s.outdated()) > 0 || slices.ContainsFunc(s.inOrder(), func(m *member) bool { return m.phase == leaving })
}

// unmetNeed returns a need that is not met, or nothing.
func (s *state) unmetNeed(p config.Process) string {
	for _, need := range p.Needs {
		m := s.members[need]
		if met := s.spec.Services[need] || m != nil && m.cause == nil && m.phase != added && m.phase != restarting; !met {
			return need
		}
	}
	return ""
}

// status builds the report. It holds Settled back only for temporary states. A program that fails gets a warning.
func (s *state) status() messages.ProcessesStatus {
	status := messages.ProcessesStatus{Status: messages.Status{Generation: s.spec.Generation}, Services: s.spec.Services, Alive: !s.cleared || len(s.members) > 0}
	if !s.cleared || s.stopping() {
		status.Stage, status.Stopping = "stopping your processes", true
		return status
	}
	for _, id := range s.survivors() {
		status.Warnings = append(status.Warnings, fmt.Sprintf("rd cannot end the process %s; end pid %d yourself", id, s.alive[id].PID))
	}
	warn := func(p config.Process, what string) {
		status.Warnings = append(status.Warnings, fmt.Sprintf("the process %s %s", p.Name, what))
	}
	for _, p := range s.wanted() {
		m, need := s.members[p.ID()], s.unmetNeed(p)
		switch {
		case m == nil && need == config.NeedsKubernetes && !s.spec.KubernetesEnabled:
			warn(p, "waits for kubernetes, which is not enabled")
		case m == nil && s.members[need] != nil && s.members[need].cause != nil:
			warn(p, "waits for "+need+", which has failed")
		case m == nil:
		case m.phase == added:
			status.Stage = "starting the process " + p.Name
		case m.phase == parked:
			warn(p, fmt.Sprintf("has failed: %v. See `rd logs %s`; `rd start` tries again.", m.cause, p.Name))
		case m.cause != nil:
			warn(p, fmt.Sprintf("is down: %v. See `rd logs %s`.", m.cause, p.Name))
		}
	}
	return status
}
