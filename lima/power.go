package lima

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"example.com/rd/lima/internal/qmp"
)

// powerRequest is something that the guest's power.pl does.
type powerRequest string

const (
	askIdle    powerRequest = "idle"
	askToSleep powerRequest = "sleep"
	askToStop  powerRequest = "stop"
	askToWake  powerRequest = "wake"
	askToStart powerRequest = "start"
	askForTime powerRequest = "time"
	// askToResolveAt takes a port of the host's loopback.
	askToResolveAt powerRequest = "resolver"
)

// powerLine is a connection to power.pl. A guest that was made ready for a save stays so only while it is open.
type powerLine struct {
	net.Conn
	answers *bufio.Scanner
}

// refusal is the guest's answer to a request that it could not carry out.
type refusal string

func (r refusal) Error() string { return string(r) }

var errOlderRD = errors.New("an older rd booted it")

func (m Machine) dialPower(ctx context.Context) (powerLine, error) {
	if m.platform == (platform{}) {
		return powerLine{}, errOlderRD
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", powerChannel.of(m))
	return powerLine{conn, bufio.NewScanner(conn)}, err
}

func (l powerLine) ask(ctx context.Context, request powerRequest, argument string) error {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	// The token tells our answer from one that was meant for the line's last client.
	token := rand.Text()
	_, err := fmt.Fprintln(l, token, request, argument)
	for err == nil && l.answers.Scan() {
		if problem, ours := strings.CutPrefix(l.answers.Text(), token+" "); ours && problem != "" {
			return refusal(problem)
		} else if ours {
			return nil
		}
	}
	return fmt.Errorf("the guest did not answer: %w", cmp.Or(context.Cause(ctx), err, l.answers.Err(), io.EOF))
}

// askBriefly has the line for one request.
func (m Machine) askBriefly(ctx context.Context, request powerRequest, argument string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	line, err := m.dialPower(ctx)
	if err != nil {
		return err
	}
	defer line.Close()
	return line.ask(ctx, request, argument)
}

// Idle reports whether the guest has said that it runs nothing of the user's.
func (i *Instance) Idle(ctx context.Context) bool {
	m, _ := i.Machine() // without one, the dial fails
	return m.askBriefly(ctx, askIdle, "") == nil
}

// revive has a dormant guest go on from wherever a save or a resume has got to, with its clock right.
func (m Machine) revive(ctx context.Context) error {
	// Not m.command, as QEMU answers nothing while it reads a saved guest.
	monitor, err := qmp.Dial(ctx, commandChannel.of(m))
	if err != nil {
		return err
	}
	err = unpause(ctx, monitor)
	if monitor.Close(); err != nil {
		return err
	}
	line, err := m.dialPower(ctx)
	if err != nil {
		return err
	}
	defer line.Close()
	if err := line.ask(ctx, askToWake, ""); err != nil {
		return err
	}
	if err := line.ask(ctx, askForTime, strconv.FormatInt(time.Now().UnixMicro(), 10)); err != nil || !m.afterStop {
		return err
	}
	return line.ask(ctx, askToStart, "")
}

func unpause(ctx context.Context, monitor *qmp.Monitor) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		state, err := monitor.RunState(ctx)
		switch {
		case err != nil:
			return err
		case state == qmp.Loading || state == qmp.Saving:
			continue
		case state != qmp.Paused && state != qmp.Saved:
			return nil
		}
		// A save that nobody reads any more would pause the guest again as it ends.
		if over, _ := monitor.SaveOutcome(ctx); over {
			return monitor.Do(ctx, "cont")
		}
		if err := monitor.Do(ctx, "migrate_cancel"); err != nil {
			return err
		}
	}
}
