package lima

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/timeouts"
	"example.com/rd/lima/internal/qmp"
)

// Slow is not dead. These limits count polls, not the clock, so a host that is
// suspended or starved does not use them up.
const (
	pollTimeout = 5 * time.Second
	// roomToResume is the free space at which a guest paused by a full disk goes on.
	roomToResume = 16 * config.MiB
)

var (
	// silenceLimit is how long QEMU may not answer.
	silenceLimit = timeouts.FrozenQEMU.Or(30 * time.Second)
	// stallLimit is how long the guest may show no sign of life.
	stallLimit = timeouts.HungGuest.Or(2 * time.Minute)
)

// GuestState is what QEMU knows of its guest.
type GuestState struct {
	// Up means that the guest has booted far enough to accept SSH.
	Up bool
	// DiskFull means that it is paused until the host has room.
	DiskFull bool
}

// reading is one poll of QEMU.
type reading struct {
	run      qmp.RunState
	portOpen bool
	progress progress
}

// progress changes while the guest is alive, however busy or idle: its kernel
// reports to the balloon device by itself.
type progress struct{ diskOperations, balloonReport int64 }

// vitals is what the polls so far add up to.
type vitals struct {
	state   GuestState
	last    progress
	stalled time.Duration
}

// update takes in a reading, and returns why the guest is beyond help, if it is.
func (v *vitals) update(r reading, sinceLast time.Duration) string {
	v.state = GuestState{Up: v.state.Up || r.portOpen, DiskFull: r.run == qmp.IOError}
	if !v.state.Up {
		// A kernel that lives on while the boot is stuck is no progress.
		r.progress.balloonReport = 0
	}
	if v.stalled += sinceLast; r.progress != v.last || v.state.DiskFull {
		v.last, v.stalled = r.progress, 0
	}
	switch {
	case r.run == qmp.GuestPanicked:
		return kernelPanicked
	case r.run == qmp.InternalError:
		return `the accelerator failed (vm.accel = "software" avoids it)`
	case v.stalled >= stallLimit:
		return "the guest made no progress for " + config.FormatDuration(stallLimit)
	}
	return ""
}

// Watch reports each change in a machine's guest until ctx ends or QEMU exits,
// and then returns nil. For a machine that is beyond help it returns an *Ended,
// and the caller must kill it.
func (i *Instance) Watch(ctx context.Context, m Machine, report func(GuestState)) error {
	w := watcher{instance: i, socket: watchChannel.of(m)}
	defer w.disconnect()
	var v vitals
	var reported *GuestState
	var interval, silence time.Duration
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	revived := make(chan error, 1)
	if m.dormant {
		go func(m Machine) { revived <- m.revive(ctx) }(m)
	}
	for {
		pause, cancel := context.WithTimeout(ctx, interval)
		gone := m.QEMU.Wait(pause) == nil
		cancel()
		if gone || ctx.Err() != nil {
			return nil
		}

		select {
		case err := <-revived:
			if err != nil {
				return i.notRevived(ctx, m, err)
			}
			m.dormant, m.afterStop = false, false
			_ = i.note(m) // or else a successor revives it again, which is harmless
		default:
		}

		cause := ""
		r, err := w.poll(ctx)
		r.portOpen = r.portOpen && !m.dormant
		switch {
		case err == nil:
			silence, cause = 0, v.update(r, interval)
		case errors.Is(err, context.DeadlineExceeded):
			silence += pollTimeout
		default:
			silence += interval
		}
		// QEMU answers nothing while it reads a saved guest.
		if silence >= silenceLimit && (!m.dormant || silence >= stallLimit) {
			cause = fmt.Sprintf("QEMU did not answer for %v", silence.Round(pollTimeout))
		}
		if cause != "" {
			return i.ended(i.panicOr(cause))
		}
		if err == nil && (reported == nil || *reported != v.state) {
			reported = new(v.state)
			report(v.state)
		}
		switch {
		case m.dormant:
			interval = 10 * time.Millisecond
		case v.state.Up:
			interval = time.Second
		default:
			interval = 100 * time.Millisecond
		}
	}
}

// notRevived leaves a QEMU that is exiting to the hostagent, which knows more of why.
func (i *Instance) notRevived(ctx context.Context, m Machine, cause error) error {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if m.QEMU.Wait(brief) == nil || ctx.Err() != nil {
		return nil
	}
	return i.ended("the guest did not resume: " + cause.Error())
}

// HasRoom reports whether the host's disk has enough free for the guest to run.
func (i *Instance) HasRoom() bool {
	free, err := i.FreeSpace()
	return err != nil || free >= roomToResume
}

type watcher struct {
	instance *Instance
	socket   string
	monitor  *qmp.Monitor
	// waiting carries a poll that has outlasted its timeout.
	waiting chan polled
	cancel  context.CancelFunc
}

type polled struct {
	reading reading
	err     error
}

// poll gives up waiting after pollTimeout, but leaves the question open for the
// next poll: a QEMU that is frozen has no room in its backlog for new connections.
func (w *watcher) poll(ctx context.Context) (reading, error) {
	if w.waiting == nil {
		ctx, w.cancel = context.WithCancel(ctx)
		w.waiting = make(chan polled, 1)
		go func(answer chan<- polled) {
			r, err := w.read(ctx)
			answer <- polled{r, err}
		}(w.waiting)
	}
	select {
	case answer := <-w.waiting:
		w.waiting = nil
		w.cancel()
		if answer.err != nil {
			w.disconnect()
		}
		return answer.reading, answer.err
	case <-time.After(pollTimeout):
		return reading{}, context.DeadlineExceeded
	}
}

func (w *watcher) disconnect() {
	if w.waiting != nil {
		w.cancel()
		<-w.waiting
		w.waiting = nil
	}
	if w.monitor != nil {
		w.monitor.Close()
		w.monitor = nil
	}
}

func (w *watcher) read(ctx context.Context) (r reading, err error) {
	if w.monitor == nil {
		if w.monitor, err = qmp.Dial(ctx, w.socket); err != nil {
			return r, err
		}
	}
	var errs [4]error
	r.run, errs[0] = w.monitor.RunState(ctx)
	r.portOpen, errs[1] = w.monitor.PortOpen(ctx, leaseID)
	r.progress.diskOperations, errs[2] = w.monitor.DiskOperations(ctx)
	r.progress.balloonReport, errs[3] = w.monitor.BalloonReportTime(ctx, balloonID)
	if err := errors.Join(errs[:]...); err != nil {
		return r, err
	}
	if r.run == qmp.IOError && w.instance.HasRoom() {
		err = w.monitor.Do(ctx, "cont")
	}
	return r, err
}
