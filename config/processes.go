package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/rd/config/internal/tomledit"
)

const maxProcesses = 100

// A process can need these, as well as other processes.
const (
	NeedsEngine     = "engine"
	NeedsKubernetes = "kubernetes"
)

// Process is a [processes.NAME] table.
type Process struct {
	// Name is as it was first written. Two that differ only in letter case are one.
	Name        string
	Command     []string
	Dir         string
	Env         Variables
	Restart     Restart
	StopSignal  Signal
	StopTimeout time.Duration
	// Needs holds NeedsEngine, NeedsKubernetes and the IDs of processes.
	Needs []string
}

// DefaultProcess returns a process with the default settings and no command.
func DefaultProcess(name string) Process {
	return Process{Name: name, Dir: "~", Restart: Permanent, StopSignal: "SIGTERM", StopTimeout: 10 * time.Second}
}

// ID returns the name in lower case, which identifies the process.
func (p Process) ID() string { return strings.ToLower(p.Name) }

// Restart says which exits of a process are followed by a restart.
type Restart string

// The values of processes.NAME.restart.
const (
	Permanent Restart = "permanent"
	Transient Restart = "transient"
	Temporary Restart = "temporary"
)

// Signal is a signal's name, such as SIGTERM.
type Signal string

// Variables are environment variables, sorted by name.
type Variables []Variable

// Variable is one environment variable.
type Variable struct{ Name, Value string }

func (v Variables) names() (names []string) {
	for _, variable := range v {
		names = append(names, variable.Name)
	}
	return names
}

// value returns a pointer to the value of a variable, which it adds if it is missing.
func (v *Variables) value(name string) *string {
	i, found := slices.BinarySearchFunc(*v, name, func(each Variable, name string) int { return strings.Compare(each.Name, name) })
	if !found {
		*v = slices.Insert(*v, i, Variable{Name: name})
	}
	return &(*v)[i].Value
}

// Processes are the user's processes, sorted by ID.
type Processes []Process

func (ps Processes) search(name string) (int, bool) {
	return slices.BinarySearchFunc(ps, strings.ToLower(name), func(p Process, id string) int { return strings.Compare(p.ID(), id) })
}

// Find returns the process of a name, in whatever letter case.
func (ps Processes) Find(name string) (Process, bool) {
	if i, found := ps.search(name); found {
		return ps[i], true
	}
	return Process{}, false
}

// process returns the named process, which it adds if it is missing.
func (s *Settings) process(name string) *Process {
	i, found := s.Processes.search(name)
	if !found {
		s.Processes = slices.Insert(s.Processes, i, DefaultProcess(name))
	}
	return &s.Processes[i]
}

// Outdated returns the IDs of the processes that must stop before next applies: those that
// are changed or gone, and those that need them.
func (ps Processes) Outdated(next Processes) map[string]bool {
	outdated := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range ps {
			successor, _ := next.Find(p.Name)
			if !outdated[p.ID()] && (!reflect.DeepEqual(p, successor) || slices.ContainsFunc(p.Needs, func(id string) bool { return outdated[id] })) {
				outdated[p.ID()], grew = true, true
			}
		}
	}
	return outdated
}

// check finds the errors that involve several keys. It returns the path that is at fault, and the cause.
func (ps Processes) check() (Path, error) {
	if len(ps) > maxProcesses {
		return Path{ProcessesTable, ps[maxProcesses].Name}, fmt.Errorf("there are more processes than the limit of %d", maxProcesses)
	}
	checked := map[string]bool{NeedsEngine: true, NeedsKubernetes: true}
	for _, p := range ps {
		table := Path{ProcessesTable, p.Name}
		if p.Command == nil {
			return table, fmt.Errorf("%s has no command; give it one, or remove the process (`rd set %[1]s=`)", table)
		}
		if path, err := ps.checkNeeds(p, nil, checked); err != nil {
			return path, err
		}
	}
	return nil, nil
}

func (ps Processes) checkNeeds(p Process, chain []string, checked map[string]bool) (Path, error) {
	path := Path{ProcessesTable, p.Name, "needs"}
	if i := slices.Index(chain, p.Name); i >= 0 {
		return path, fmt.Errorf("%s needs %s, so none can start; drop one of these needs", strings.Join(chain[i:], " needs "), p.Name)
	}
	for _, id := range p.Needs {
		if checked[id] {
			continue
		}
		needed, found := ps.Find(id)
		if !found {
			return path, fmt.Errorf("%s names %q, and there is no such process; name another process, engine or kubernetes", path, tomledit.Excerpt(id))
		}
		if path, err := ps.checkNeeds(needed, append(slices.Clip(chain), p.Name), checked); err != nil {
			return path, err
		}
	}
	checked[p.ID()] = true
	return nil, nil
}
