package engine

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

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
	guest  messages.Guest
	report func(messages.Finding)

	// answered says that the engine has done so since this connection was made.
	answered bool
	samples  []sample
}

// run returns when ctx ends, or with the fault that it has found.
func (p *prober) run(ctx context.Context) error {
	for {
		if fault := p.converse(ctx); fault != nil || !sleep(ctx, retryPause) {
			return fault
		}
	}
}

// known is what can be said of an engine that does not answer, before asking the guest again.
func (p *prober) known() messages.Finding {
	if len(p.samples) == 0 {
		return silent(p.answered)
	}
	finding, _ := diagnose(p.samples, p.answered)
	return finding
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// converse pings over one stream until that closes, so that dockerd's death shows at once.
func (p *prober) converse(ctx context.Context) error {
	silence := p.known()
	late := time.AfterFunc(pingTimeout, func() { p.report(silence) })
	stream, err := p.guest.DialUnix(ctx, messages.GuestDockerSocket)
	late.Stop()
	if err != nil {
		p.report(silence)
		return p.investigate(ctx, unreachable)
	}
	defer stream.Close()
	open, closed := context.WithCancel(ctx)
	defer closed()
	context.AfterFunc(open, func() { stream.Close() })
	answers := make(chan struct{})
	go func() {
		readAnswers(open, stream, answers)
		closed()
	}()

	ending := unreachable
	for {
		if fault := p.ping(open, stream, answers); fault != nil {
			return fault
		}
		if open.Err() == nil {
			ending, p.answered, p.samples = cutOff, true, nil
			p.report(messages.Yes(messages.ReasonReady))
		}
		if !sleep(open, pingInterval) {
			p.report(p.known())
			return p.investigate(ctx, ending)
		}
	}
}

// ping returns when it is answered or the stream has closed. It is never given up:
// only a ping that is still open while the guest answers other questions proves a hang.
func (p *prober) ping(open context.Context, stream io.Writer, answers <-chan struct{}) error {
	pending, settled := context.WithCancel(open)
	defer settled()
	go func() {
		defer settled()
		_, _ = io.WriteString(stream, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n") // the reader sees a failure too
		select {
		case <-answers:
		case <-pending.Done():
		}
	}()
	for sleep(pending, pingTimeout) {
		p.report(p.known())
		if fault := p.investigate(pending, unanswered); fault != nil {
			return fault
		}
	}
	return nil
}

func readAnswers(ctx context.Context, stream io.Reader, answers chan<- struct{}) {
	reader := bufio.NewReader(stream)
	for {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return
		}
		select {
		case answers <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}

// investigate asks the guest why the engine does not answer, and acts on it.
func (p *prober) investigate(ctx context.Context, why symptom) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, err := p.guest.Run(ctx, "/usr/libexec/rd/engine-state")
	if err != nil {
		return nil // a guest that cannot say is the concern of the vm
	}
	now := parseSample(output)
	now.symptom = why
	p.samples = append(p.samples[max(len(p.samples)-keptSamples, 0):], now)
	finding, cure := diagnose(p.samples, p.answered)
	p.report(finding)

	switch cure {
	case startService:
		// A failure shows in the next sample.
		_, _ = p.guest.Run(ctx, "sudo", "systemctl", "restart", "--no-block", "docker.socket", "docker.service")
	case killService:
		// Not cut short when the stream closes, which the kill itself brings about.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
		defer cancel()
		if _, err := p.guest.Run(ctx, "sudo", "systemctl", "kill", "--kill-whom=main", "--signal=KILL", "docker.service"); err == nil {
			return errors.New("dockerd hung, and was killed")
		}
	case leaveAlone:
	}
	if why == cutOff && finding.Reason != messages.ReasonStopping {
		return errors.New("dockerd exited")
	}
	return nil
}
