package processes

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const chain = "[processes]\ndb = {command = 'x', needs = 'engine'}\nweb = {command = 'x', needs = 'db'}\nfree = {command = 'x'}\n"

// scene plays the supervisor's part, and notes what it is asked to do.
type scene struct {
	state
	t *testing.T
}

func newScene(t *testing.T, text string, engine bool) *scene {
	s := &scene{state{cleared: true, members: map[string]*member{}}, t}
	s.want(text, engine)
	return s
}

func (s *scene) want(text string, engine bool) {
	file, err := config.Parse("", text)
	assert.NilError(s.t, err)
	s.spec = &messages.ProcessesSpec{Running: true, Processes: file.Settings.Processes, Services: messages.Services{config.NeedsEngine: engine}}
}

// expect runs to rest. Steps that may overlap are joined by a space, and the others by a comma.
func (s *scene) expect(want string) {
	s.t.Helper()
	var rounds []string
	for {
		s.forgetOutdated()
		var steps []string
		leave, join := s.toRemove(), s.toAdd()
		for _, m := range leave {
			m.phase, steps = leaving, append(steps, "-"+m.Name)
			s.childEvent(m.ID(), supervisor.Event{Kind: supervisor.Removed})
		}
		for _, p := range join {
			s.members[p.ID()], steps = &member{Process: p}, append(steps, "+"+p.Name)
			assert.Assert(s.t, s.status().Stage != "")
			s.childEvent(p.ID(), supervisor.Event{Kind: supervisor.Started})
		}
		if len(steps) == 0 {
			assert.Equal(s.t, strings.Join(rounds, ", "), want)
			return
		}
		rounds = append(rounds, strings.Join(steps, " "))
	}
}

func TestProgramsStartAfterTheirNeedsAndStopBeforeThem(t *testing.T) {
	s := newScene(t, chain, false)
	s.expect("+free")
	s.want(chain, true)
	s.expect("+db, +web")
	s.want(chain, false)
	s.expect("")
	s.spec.Running = false
	s.expect("-free -web, -db")
	assert.Assert(t, !s.status().Alive)
}

func TestAChangeRestartsOnlyTheProgramAndThoseThatNeedIt(t *testing.T) {
	s := newScene(t, chain, true)
	s.expect("+db +free, +web")
	s.want(strings.Replace(chain, "db = {", "db = {dir = '/', ", 1), true)
	s.expect("-web, -db, +db, +web")
	s.want("processes.free.command = 'x'\nprocesses.new.command = 'x'", true)
	s.expect("-web, -db, +new")
}

func TestNothingStartsBeforeTheLastDaemonsProgramsHaveGone(t *testing.T) {
	s := newScene(t, chain, true)
	s.cleared = false
	s.expect("")
	assert.Assert(t, s.status().Alive)
}

func TestATemporaryProgramRunsOnceForEachStart(t *testing.T) {
	s := newScene(t, "processes.once = {command = 'x', restart = 'temporary'}", true)
	s.expect("+once")
	s.childEvent("once", supervisor.Event{Kind: supervisor.Removed})
	s.expect("")
	s.spec.Running = false
	s.expect("")
	s.spec.Running = true
	s.expect("+once")
}

func TestAFailedProgramIsAWarningThatHoldsUpOnlyThoseThatNeedIt(t *testing.T) {
	s := newScene(t, "processes.db.command = 'x'", true)
	s.expect("+db")
	s.childEvent("db", supervisor.Event{Kind: supervisor.Parked, Err: errors.New("exit status 1")})
	s.want("[processes]\ndb.command = 'x'\nfree.command = 'x'\nweb = {command = 'x', needs = 'db'}\nk = {command = 'x', needs = 'kubernetes'}", true)
	s.expect("+free")
	assert.Equal(t, s.status().Stage, "")
	assert.DeepEqual(t, s.status().Warnings, []string{
		"the process db has failed: exit status 1. See `rd logs db`; `rd start` tries again.",
		"the process k waits for kubernetes, which is not enabled",
		"the process web waits for db, which has failed",
	})
	s.retryMembers()
	s.expect("")
	assert.DeepEqual(t, s.status().Warnings, []string{"the process k waits for kubernetes, which is not enabled"})
}

func TestOnlyProgramsThatStayAreTriedAgain(t *testing.T) {
	s := newScene(t, chain, true)
	s.expect("+db +free, +web")
	s.want(strings.Replace(chain, "db = {", "db = {dir = '/', ", 1), true)
	assert.DeepEqual(t, s.retryMembers(), []string{"free"})
	s.spec.Running = false
	assert.Equal(t, len(s.retryMembers()), 0)
}

func TestAProgramThatCannotBeEndedIsAWarningThatHoldsUpNobody(t *testing.T) {
	s := newScene(t, "processes.free.command = 'x'", true)
	s.alive = alive{"stuck": {PID: 42}}
	s.expect("+free")
	assert.Equal(t, s.status().Stage, "")
	assert.DeepEqual(t, s.status().Warnings, []string{"rd cannot end the process stuck; end pid 42 yourself"})
}
