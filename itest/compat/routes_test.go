package compat

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/harness"
)

var documentedRoutes = regexp.MustCompile(`/v\d+/[a-z/]+`)

func TestRoutes(t *testing.T) {
	compare(t, func(t *testing.T, in *harness.Instance, release version) facts {
		routes := documentedRoutes.FindAllString(release.read(t, "docs/api.md"), -1)
		slices.Sort(routes)
		found := facts{}
		for _, route := range slices.Compact(routes) {
			in.RD("daemon", "start")
			in.RD("stop")
			daemon := in.PIDs()["daemon"]
			// A route takes only one of these requests, and its refusals of the others are compared too.
			for _, request := range [][2]string{{http.MethodPost, `{"actor": "config-watcher"}`}, {http.MethodGet, ""}, {http.MethodPost, ""}} {
				found.addAnswer(t, in, request[0], route, request[1])
			}
			if strings.Contains(route, "/daemon/") {
				in.Await("the daemon has ended", func() bool {
					return !slices.ContainsFunc(in.Processes(), func(p harness.Process) bool { return p.PID == daemon })
				})
			}
		}
		return found
	})
}

// addAnswer records the status of the answer to a request, its fields, and the code of a refusal.
func (f facts) addAnswer(t *testing.T, in *harness.Instance, method, route, body string) {
	t.Helper()
	client := http.Client{Timeout: harness.Timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", in.Path("controlSocket"))
		},
	}}
	request, err := http.NewRequestWithContext(t.Context(), method, "http://rd"+route, strings.NewReader(body))
	assert.NilError(t, err)
	response, err := client.Do(request)
	assert.NilError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	assert.NilError(t, err)

	subject := fmt.Sprintf("the answer to %s %s with the body %q", method, route, body)
	f.add(subject, "is", response.Status)
	f.addFields(t, subject, string(answer))
	if response.StatusCode != http.StatusOK {
		f.add(subject, "has the code", harness.Decode[struct{ Code string }](t, string(answer)).Code)
	}
}
