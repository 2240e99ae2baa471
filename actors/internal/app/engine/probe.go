package engine

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
)

const (
	pingInterval   = 3 * time.Second
	pingTimeout    = 7 * time.Second
	retryPause     = 500 * time.Millisecond
	commandTimeout = time.Minute
	// keptSamples bounds the history of an engine that never answers.
	keptSamples = 100
)

// prober watches the engine over one connection to the guest.
type prober struct {
	daemon
	guest  messages.Guest
	report func(messages.Finding)

	// answered says that the engine has done so since this connection was made.
	answered bool
	samples  []sample
}

// run returns when ctx ends, or with the fault that it has found.
func (p *prober) run(ctx context.Context) error {
	for {
		if fault := p.converse(ctx); fault != nil || !actor.Sleep(ctx, retryPause) {
			return fault
		}
	}
}

// known is what can be said of an engine that does not answer, before asking the guest again.
func (p *prober) known() messages.Finding {
	if len(p.samples) == 0 {
		return p.silent(p.answered)
	}
	finding, _ := p.diagnose(p.samples, p.answered)
	return finding
}

// converse pings over one stream until that closes, so that the daemon's death shows at once.
func (p *prober) converse(ctx context.Context) error {
	silence := p.known()
	late := time.AfterFunc(pingTimeout, func() { p.report(silence) })
	conn, err := p.connect(ctx, p.guest)
	late.Stop()
	if err != nil {
		p.report(silence)
		return p.investigate(ctx, unreachable)
	}
	defer conn.Close()
	open, closed := context.WithCancel(ctx)
	defer closed()
	conn.SetStateHook(func(conn *http.ClientConn) {
		if conn.Err() != nil {
			closed()
		}
	})

	ending := unreachable
	for {
		pending, settled := context.WithCancel(open)
		go func() {
			defer settled()
			if p.ping(open, conn) != nil {
				closed()
			}
		}()
		if fault := p.await(pending); fault != nil {
			return fault
		}
		if open.Err() == nil {
			ending, p.answered, p.samples = cutOff, true, nil
			p.report(messages.Yes(messages.ReasonReady))
		}
		if !actor.Sleep(open, pingInterval) {
			p.report(p.known())
			return p.investigate(ctx, ending)
		}
	}
}

// await returns when a ping is answered or the stream has closed. It never gives up:
// only a ping that is still open while the guest answers other questions proves a hang.
func (p *prober) await(pending context.Context) error {
	for actor.Sleep(pending, pingTimeout) {
		p.report(p.known())
		if fault := p.investigate(pending, unanswered); fault != nil {
			return fault
		}
	}
	return nil
}

// investigate asks the guest why the engine does not answer, and acts on it.
func (p *prober) investigate(ctx context.Context, why symptom) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, err := p.guest.Run(ctx, config.GuestPrograms+"engine-state", p.service, p.socket, p.program)
	if err != nil {
		return nil // a guest that cannot say is the concern of the vm
	}
	now := parseSample(output)
	now.symptom = why
	p.samples = append(p.samples[max(len(p.samples)-keptSamples, 0):], now)
	finding, cure := p.diagnose(p.samples, p.answered)
	p.report(finding)

	switch cure {
	case startService:
		// A failure shows in the next sample.
		_, _ = p.guest.Run(ctx, append([]string{"sudo", "systemctl", "restart", "--no-block"}, p.units...)...)
	case killService:
		// Not cut short when the stream closes, which the kill itself brings about.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
		defer cancel()
		if _, err := p.guest.Run(ctx, "sudo", "systemctl", "kill", "--kill-whom=main", "--signal=KILL", p.service); err == nil {
			return errors.New(p.program + " hung, and was killed")
		}
	case leaveAlone:
	}
	if why == cutOff && finding.Reason != messages.ReasonStopping {
		return errors.New(p.program + " exited")
	}
	return nil
}
