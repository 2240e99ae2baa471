package kubeapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// fakeAPI gives one status to /readyz and another to every other request. A status of 0 is a refused connection.
// Its watches have one event a minute, and end after ten.
type fakeAPI struct{ readyz, others int }

func (f fakeAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: f.others, Body: io.NopCloser(strings.NewReader(`{"message": "the cause"}`))}
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case r.URL.Path == "/readyz":
		response.StatusCode = f.readyz
	case r.URL.Query().Has("watch") && f.readyz != 0:
		response.StatusCode, response.Body = http.StatusOK, io.NopCloser(&events{ctx: r.Context()})
	}
	if response.StatusCode == 0 {
		return nil, errors.New("connection refused")
	}
	return response, nil
}

type events struct {
	ctx  context.Context
	sent int
}

func (e *events) Read(buffer []byte) (int, error) {
	select {
	case <-e.ctx.Done():
		return 0, e.ctx.Err()
	case <-time.After(time.Minute):
	}
	if e.sent++; e.sent == 10 {
		return 0, io.EOF
	}
	return copy(buffer, "{}\n"), nil
}

func TestWhatAControllerWaitsOut(t *testing.T) {
	for name, tc := range map[string]struct {
		api              fakeAPI
		successes        int
		warning, failure string
	}{
		"changes, and watches that end": {api: fakeAPI{200, 200}, successes: 60},
		"a server that is down":         {api: fakeAPI{0, 0}},
		"a server that is starting":     {api: fakeAPI{500, 403}},
		"a server that is overloaded":   {api: fakeAPI{200, 429}, warning: "the cause"},
		"a conflict":                    {api: fakeAPI{200, 409}, warning: "the cause"},
		"a webhook that is down":        {api: fakeAPI{200, 500}, warning: "the cause"},
		"a refusal":                     {api: fakeAPI{200, 422}, failure: "the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				api, successes, warnings := Client{tc.api}, 0, ""
				err := api.Follow(ctx, func(ctx context.Context) error {
					err := api.Patch(ctx, "/things/one", "{}")
					if err == nil {
						successes++
					}
					return err
				}, func(all []string) { warnings += strings.Join(all, "") }, "/things")

				if tc.failure != "" {
					assert.ErrorContains(t, err, tc.failure)
				} else {
					assert.NilError(t, err)
				}
				assert.Equal(t, successes, tc.successes)
				assert.Equal(t, warnings == "", tc.warning == "")
				assert.Assert(t, cmp.Contains(warnings, tc.warning))
			})
		})
	}
}
