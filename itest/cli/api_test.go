package cli

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
	"example.com/rd/messages/control"
)

func send(t *testing.T, in *harness.Instance, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", in.Path("controlSocket"))
	assert.NilError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, request) // a refusal may come before the end
	return conn
}

func receive(t *testing.T, conn net.Conn) (status int, body string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.NilError(t, err)
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // an unread request resets the connection
	return response.StatusCode, string(data)
}

func post(route, body string) string {
	return fmt.Sprintf("POST /v1/%s HTTP/1.1\r\nHost: rd\r\nContent-Length: %d\r\n\r\n%s", route, len(body), body)
}

func TestAPIShapes(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("daemon", "start")
	in.AwaitSettled()
	for route, shape := range map[string]string{
		"tree": `^\{"name":"root","state":"running",.*"restarts":0,"lastError":"","processes":\[\{"name":"daemon","pid":\d+\},\{"name":"heart","pid":\d+\}\],"children":\[`,
		"status": `^\{"generation":0,.*"conditions":\[\{"type":"Created","status":"False","reason":"NotCreated","message":"",` +
			`"lastTransitionTime":"[^"]+Z","observedGeneration":0\}`,
	} {
		status, body := receive(t, send(t, in, "GET /v1/"+route+" HTTP/1.0\r\n\r\n"))
		assert.Equal(t, status, http.StatusOK)
		assert.Assert(t, cmp.Regexp(shape, body))
		assert.Assert(t, !strings.Contains(body, "null"))
		assert.Equal(t, strings.Join(strings.Fields(in.RD(route, "-o", "json")), ""), strings.Join(strings.Fields(body), ""))
	}

	client := control.NewClient(in.Path("controlSocket"))
	accepted, err := client.Stop(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, accepted.Generation, int64(1))
	in.RD("daemon", "stop")
	_, err = client.Status(t.Context())
	assert.ErrorIs(t, err, control.ErrUnreachable)
}

func TestAPIRefusals(t *testing.T) {
	in := harness.WithoutVM(t)
	in.RD("daemon", "start")
	cases := []struct {
		request string
		status  int
		says    string
	}{
		{"POST /v1/stop HTTP/1.1\r\nHo", http.StatusRequestTimeout, "did not arrive within 5s"},
		{"", http.StatusRequestTimeout, "did not arrive within 5s"},
		{strings.TrimSuffix(post("stop", "{ }"), "}"), http.StatusRequestTimeout, "did not arrive within 5s"},
		{"nonsense\r\n\r\n", http.StatusBadRequest, "Bad Request"},
		{"GET /v1/status HTTP/1.1\r\nHost: rd\r\nX: " + strings.Repeat("x", 20<<10) + "\r\n\r\n", http.StatusRequestHeaderFieldsTooLarge, "Too Large"},
		{"GET /v2/status HTTP/1.0\r\n\r\n", http.StatusNotFound, `"code":"NotFound"`},
		{"GET /v1/stop HTTP/1.0\r\n\r\n", http.StatusMethodNotAllowed, "use POST"},
		{"POST /v1/stop HTTP/1.1\r\nHost: rd\r\nContent-Length: 999999999\r\n\r\n", http.StatusRequestEntityTooLarge, "limit of 64KiB"},
		{post("actors/kill", `{"actor": `), http.StatusBadRequest, "not the JSON object"},
		{post("actors/kill", `{"name": "app"}`), http.StatusBadRequest, "unknown field"},
		{post("actors/kill", `{"actor": "app"} x`), http.StatusBadRequest, "something follows"},
		{post("actors/kill", ``), http.StatusBadRequest, "name an actor"},
	}
	var conns []net.Conn
	for _, tc := range cases {
		conns = append(conns, send(t, in, tc.request))
	}
	// Clients that stall, or never read, hold up nobody.
	for range 200 {
		send(t, in, "GET /v1/tree HTTP/1.0\r\n\r\n")
		send(t, in, "GET /v1/tr")
	}
	assert.Equal(t, in.Status().Generation, int64(0))

	for i, tc := range cases {
		status, body := receive(t, conns[i])
		assert.Check(t, cmp.Equal(status, tc.status), "%.40q", tc.request)
		assert.Check(t, cmp.Contains(body, tc.says))
	}
	app, _ := in.Tree().Find("app")
	assert.Equal(t, app.Restarts, 0)
}
