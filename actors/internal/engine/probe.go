package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/rd/messages"
)

const (
	pingInterval = 3 * time.Second
	pingTimeout  = 7 * time.Second
	retryPause   = 500 * time.Millisecond
	// keptSamples bounds the history of an engine that never answers.
	keptSamples = 100
)

var (
	errSilent = errors.New("no answer")
	errClosed = errors.New("the connection closed")
)

// prober watches the engine over one connection to the guest.
type prober struct {
	guest  messages.Guest
	report func(messages.Finding)

	answered bool
	samples  []sample
}

// run returns when ctx ends, or with the fault that it has found.
func (p *prober) run(ctx context.Context) error {
	for ctx.Err() == nil {
		wasAnswering, err := p.pingUntilFailure(ctx)
		if wasAnswering {
			p.samples = nil
			p.report(messages.No(messages.ReasonNotAnswering, "waiting for Docker to answer"))
		}
		if fault := p.investigate(ctx, wasAnswering && errors.Is(err, errClosed)); fault != nil {
			return fault
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
	return nil
}

// pingUntilFailure keeps one stream open between pings, so that dockerd's death shows at once.
func (p *prober) pingUntilFailure(ctx context.Context) (answered bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(pingTimeout, func() { cancel(errSilent) })
	defer patience.Stop()
	stream, err := p.guest.DialUnix(ctx, messages.GuestDockerSocket)
	if err != nil {
		return false, err
	}
	context.AfterFunc(ctx, func() { stream.Close() })

	answers := make(chan struct{}, 1)
	go func() { cancel(readAnswers(ctx, stream, answers)) }()
	for {
		if _, err := io.WriteString(stream, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n"); err != nil {
			cancel(errClosed)
		}
		select {
		case <-answers:
		case <-ctx.Done():
			return answered, context.Cause(ctx)
		}
		patience.Reset(pingInterval + pingTimeout)
		if !answered {
			answered, p.answered = true, true
			p.report(messages.Yes(messages.ReasonReady))
		}
		select {
		case <-time.After(pingInterval):
		case <-ctx.Done():
			return answered, context.Cause(ctx)
		}
	}
}

func readAnswers(ctx context.Context, stream io.Reader, answers chan<- struct{}) error {
	reader := bufio.NewReader(stream)
	for {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return errClosed
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the engine answered %s", response.Status)
		}
		select {
		case answers <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
	}
}

// investigate asks the guest why the engine does not answer, and acts on it.
func (p *prober) investigate(ctx context.Context, cutOff bool) error {
	output, err := p.guest.Run(ctx, "/usr/libexec/rd/engine-state")
	if err != nil {
		return nil //nolint:nilerr // a guest that cannot say is the concern of the vm
	}
	now := parseSample(output)
	p.samples = append(p.samples[max(len(p.samples)-keptSamples, 0):], now)
	finding, cure := diagnose(p.samples, p.answered)
	p.report(finding)

	switch cure {
	case startService:
		// The socket can only start while the service is down. A failure shows in the next sample.
		_, _ = p.guest.Run(ctx, "sudo", "systemctl", "restart", "--no-block", "docker.socket", "docker.service")
	case killService:
		if _, err := p.guest.Run(ctx, "sudo", "systemctl", "kill", "--kill-whom=main", "--signal=KILL", "docker.service"); err == nil {
			return errors.New("dockerd hung, and was killed")
		}
	case leaveAlone:
	}
	if cutOff && finding.Reason != messages.ReasonStopping {
		return errors.New("dockerd exited")
	}
	return nil
}
