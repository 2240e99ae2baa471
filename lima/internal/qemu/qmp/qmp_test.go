package qmp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

const (
	greeting = `{"QMP": {"version": {"qemu": {"major": 7, "minor": 2, "micro": 0}}, "capabilities": ["oob"]}}`
	event    = `{"event": "STOP", "timestamp": {"seconds": 1, "microseconds": 2}}`
	success  = `{"return": {}, "id": ID}`
	// hangUp and silence are replies that make the server close the connection, or send nothing.
	hangUp, silence = "hang up", ""
)

// server is a stand-in for QEMU's monitor, for one connection.
type server struct {
	socket string
	// received has each command with its arguments, and is closed when the connection ends.
	received chan string
}

// serve greets its client, and sends the next reply for each command. ID in a reply stands for the command's id.
func serve(t *testing.T, replies ...string) server {
	dir, err := os.MkdirTemp("", "qmp") // the path of t.TempDir can be too long for a socket
	assert.NilError(t, err)
	s := server{filepath.Join(dir, "socket"), make(chan string, 16)}
	listener, err := net.Listen("unix", s.socket)
	assert.NilError(t, err)
	t.Cleanup(func() { listener.Close(); os.RemoveAll(dir) })
	go func() {
		defer close(s.received)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, greeting, "\r\n")
		decoder := json.NewDecoder(conn)
		for _, reply := range append(replies, silence) {
			var command struct {
				Execute       string
				Arguments, ID json.RawMessage
			}
			if decoder.Decode(&command) != nil {
				return
			}
			s.received <- command.Execute + " " + string(command.Arguments)
			text, closing := strings.CutSuffix(reply, hangUp)
			// One byte at a time, as a message need not arrive in one piece.
			for _, b := range []byte(strings.ReplaceAll(text, "ID", string(command.ID))) {
				_, _ = conn.Write([]byte{b})
			}
			if closing {
				return
			}
		}
	}()
	return s
}

func connect(t *testing.T, replies ...string) (*Monitor, server) {
	s := serve(t, append([]string{success}, replies...)...)
	monitor, err := Dial(t.Context(), s.socket)
	assert.NilError(t, err)
	t.Cleanup(monitor.Close)
	assert.Equal(t, <-s.received, "qmp_capabilities {}")
	return monitor, s
}

func returning(value string) string { return `{"return": ` + value + `, "id": ID}` }

func TestEventsAndRepliesToAnEarlierClientAreSkipped(t *testing.T) {
	const stale = `{"return": {"status": "paused"}, "id": "other"} {"error": {"desc": "old"}, "id": "other"}`
	monitor, _ := connect(t, event+stale+returning(`{"status": "running"}`)+event, event+returning(`{"status": "io-error"}`))
	for _, want := range []RunState{Running, IOError} {
		state, err := monitor.RunState(t.Context())
		assert.NilError(t, err)
		assert.Equal(t, state, want)
	}
}

func TestARefusalNamesTheCommandAndKeepsTheConnection(t *testing.T) {
	monitor, _ := connect(t, `{"error": {"class": "GenericError", "desc": "no such thing"}, "id": ID}`, success)
	err := monitor.Do(t.Context(), "cont")
	assert.Error(t, err, "QEMU's cont: no such thing")
	_, refused := errors.AsType[*Error](err)
	assert.Assert(t, refused)
	assert.NilError(t, monitor.Do(t.Context(), "cont"))
}

func TestABrokenPeerFailsTheCall(t *testing.T) {
	for reply, want := range map[string]string{
		hangUp:                     io.EOF.Error(),
		`{"return": {"st` + hangUp: io.ErrUnexpectedEOF.Error(),
		"<html>":                   "invalid character",
		returning("7"):             "cannot unmarshal",
	} {
		monitor, _ := connect(t, reply)
		_, err := monitor.RunState(t.Context())
		assert.Check(t, cmp.ErrorContains(err, want), reply)
	}
}

func TestCancellingACallToASilentPeerClosesTheConnection(t *testing.T) {
	monitor, s := connect(t, silence)
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("gave up")
	go func() { <-s.received; cancel(cause) }()
	assert.ErrorIs(t, monitor.Do(ctx, "stop"), cause)
	_, open := <-s.received
	assert.Assert(t, !open)
}

func TestAContextThatEndsAfterACallLeavesTheConnectionOpen(t *testing.T) {
	monitor, _ := connect(t, success, success)
	ctx, cancel := context.WithCancel(t.Context())
	assert.NilError(t, monitor.Do(ctx, "stop"))
	cancel()
	assert.NilError(t, monitor.Do(t.Context(), "cont"))
}

func TestAFailedDialFreesTheSocket(t *testing.T) {
	silent := serve(t, silence)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-silent.received; cancel() }()
	_, err := Dial(ctx, silent.socket)
	assert.ErrorIs(t, err, context.Canceled)

	refusing := serve(t, `{"error": {"desc": "not now"}, "id": ID}`)
	_, err = Dial(t.Context(), refusing.socket)
	assert.Error(t, err, "QEMU's qmp_capabilities: not now")
	<-refusing.received

	for _, s := range []server{silent, refusing} {
		_, open := <-s.received
		assert.Assert(t, !open)
	}
}

func TestQueriesReadTheirPartOfTheReply(t *testing.T) {
	chardevs := returning(`[{"label": "power", "frontend-open": false}, {"label": "lease", "frontend-open": true}]`)
	monitor, _ := connect(t, chardevs, chardevs, chardevs,
		returning(`[{"stats": {"rd_operations": 1, "wr_operations": 20}}, {"stats": {"rd_operations": 300, "wr_operations": 4000}}]`),
		returning(`{"stats": {}, "last-update": 77}`))
	for label, want := range map[string]bool{"lease": true, "power": false, "absent": false} {
		open, err := monitor.PortOpen(t.Context(), label)
		assert.NilError(t, err)
		assert.Equal(t, open, want, label)
	}
	operations, err := monitor.DiskOperations(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, operations, int64(4321))
	reported, err := monitor.BalloonReportTime(t.Context(), "balloon")
	assert.NilError(t, err)
	assert.Equal(t, reported, int64(77))
}

func TestCommandsCarryTheirArguments(t *testing.T) {
	monitor, s := connect(t, success, success, success, success)
	assert.NilError(t, monitor.BeginSave(t.Context(), "/run/a"))
	assert.NilError(t, monitor.ReopenFile(t.Context(), "console", "/logs/a,b"))
	for _, want := range []string{
		`stop {}`, `migrate-set-parameters {"max-bandwidth":1099511627776}`, `migrate {"uri":"unix:/run/a"}`,
		`chardev-change {"id":"console","backend":{"type":"file","data":{"out":"/logs/a,b","append":true}}}`,
	} {
		assert.Equal(t, <-s.received, want)
	}
}

func TestOnlyACompletedSaveIsASuccess(t *testing.T) {
	for reply, want := range map[string]string{
		`{"status": "completed"}`:                        "true <nil>",
		`{"status": "active"}`:                           "false <nil>",
		`{"status": "cancelling"}`:                       "false <nil>",
		`{"status": "failed", "error-desc": "no space"}`: "true no space",
		`{"status": "cancelled"}`:                        "true the save did not complete",
		`{}`:                                             "true the save did not complete",
	} {
		monitor, _ := connect(t, returning(reply))
		assert.Check(t, cmp.Equal(fmt.Sprint(monitor.SaveOutcome(t.Context())), want), reply)
	}
}
