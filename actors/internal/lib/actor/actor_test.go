package actor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// parent stands for the app: it keeps what a group reports.
type parent struct {
	mu       sync.Mutex
	children Children
	tree     *supervisor.Tree
}

func (*parent) Start(context.Context, *supervisor.Self) error     { return nil }
func (*parent) Stop(context.Context, supervisor.StopReason) error { return nil }

func (p *parent) Receive(msg supervisor.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.children.Observe(msg)
	return nil
}

// send gives the group a spec, lets some time pass, and returns the warnings and the job's snapshot.
func (p *parent) send(t *testing.T, address string, wait time.Duration) ([]string, supervisor.Snapshot) {
	spec := messages.ServiceSpec{BindAddress: address, Limits: config.Supervisor{MaxRestarts: 2, Period: time.Hour}}
	assert.NilError(t, p.tree.Send("group", spec))
	time.Sleep(wait)
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.children.Merged().Warnings, p.tree.Snapshot().Children[0].Children[0]
}

// withJob runs a job that warns of its spec's address, and fails if that is "bad".
func withJob(t *testing.T, test func(t *testing.T, p *parent, runs *atomic.Int64)) {
	synctest.Test(t, func(t *testing.T) {
		p, runs := new(parent), new(atomic.Int64)
		job := Job(
			func(a, b messages.ServiceSpec) bool { return a.BindAddress == b.BindAddress },
			func(_ context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
				switch runs.Add(1); spec.BindAddress {
				case "bad":
					return errors.New("bad address")
				case "quiet":
				default:
					Report(self, messages.Status{Warnings: []string{spec.BindAddress}})
				}
				return nil
			})
		var err error
		p.tree, err = supervisor.Start(t.Context(), Spec("root", func() supervisor.Worker { return p }, Spec("group", Group, Spec("job", job))), supervisor.Options{})
		assert.NilError(t, err)
		defer time.Sleep(time.Minute) // Dead letters need this to drain.
		defer func() { assert.Check(t, p.tree.Stop(t.Context(), supervisor.ReasonShutdown)) }()
		test(t, p, runs)
	})
}

func TestAJobRunsOnceForEachSpecAndItsStatusEndsWithTheRun(t *testing.T) {
	withJob(t, func(t *testing.T, p *parent, runs *atomic.Int64) {
		for _, address := range []string{"a", "a", "b"} {
			warnings, _ := p.send(t, address, time.Minute)
			assert.DeepEqual(t, warnings, []string{address})
		}
		warnings, job := p.send(t, "quiet", time.Minute)
		assert.Assert(t, cmp.Len(warnings, 0))
		assert.Equal(t, runs.Load(), int64(3))
		assert.Equal(t, job.Restarts, 0)
	})
}

func TestAFailureThatANewSpecExplainsIsNoCrash(t *testing.T) {
	withJob(t, func(t *testing.T, p *parent, _ *atomic.Int64) {
		p.send(t, "bad", time.Second)
		_, job := p.send(t, "a", time.Minute)
		assert.NilError(t, job.LastError)
	})
}

func TestAJobThatKeepsFailingIsParkedByTheUsersLimitAndShown(t *testing.T) {
	withJob(t, func(t *testing.T, p *parent, runs *atomic.Int64) {
		warnings, job := p.send(t, "bad", time.Minute)
		assert.Equal(t, job.State, supervisor.Failed)
		assert.Equal(t, runs.Load(), int64(3))
		assert.DeepEqual(t, warnings, []string{"job has failed: too many restarts (over 2 in 1h0m0s): bad address. `rd start` tries again."})

		p.send(t, "a", 0)
		assert.NilError(t, p.tree.Retry(t.Context()))
		warnings, _ = p.send(t, "a", time.Minute)
		assert.DeepEqual(t, warnings, []string{"a"})
	})
}

// impatient is a parent that ends its children's backoffs at any message that is not from them.
type impatient struct {
	supervisor.Worker
	self     *supervisor.Self
	children Children
}

func (p *impatient) Start(_ context.Context, self *supervisor.Self) error {
	p.self = self
	return nil
}

func (p *impatient) Receive(msg supervisor.Message) error {
	if p.children.Observe(msg) == "" {
		p.children.EndBackoffs(p.self)
	}
	return nil
}

func TestABackoffCanBeEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		child := Spec("child", nil)
		child.Backoff = supervisor.Backoff{Min: time.Hour, Max: time.Hour}
		tree, err := supervisor.Start(t.Context(), Spec("root", func() supervisor.Worker { return &impatient{Worker: Group()} }, child), supervisor.Options{})
		assert.NilError(t, err)
		state := func() supervisor.State {
			synctest.Wait()
			return tree.Snapshot().Children[0].State
		}
		for _, want := range []supervisor.State{supervisor.Running, supervisor.Waiting} {
			assert.NilError(t, tree.Kill(t.Context(), "child"))
			assert.Equal(t, state(), want)
		}
		assert.NilError(t, tree.Send("", "a request"))
		assert.Equal(t, state(), supervisor.Running)
		assert.NilError(t, tree.Stop(t.Context(), supervisor.ReasonShutdown))
		time.Sleep(time.Minute) // Dead letters need this to drain.
	})
}
