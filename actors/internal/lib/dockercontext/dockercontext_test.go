package dockercontext

import (
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

type client struct {
	Context
	t *testing.T
}

func newClient(t *testing.T, text string, defaultAnswers bool) client {
	paths := paths.Paths{Instance: paths.DefaultInstance, Data: t.TempDir(), Sockets: "/ours", DockerConfig: t.TempDir()}
	c := client{Context{paths, func(context.Context) bool { return defaultAnswers }}, t}
	c.write(text)
	return c
}

func (c client) write(text string) {
	assert.NilError(c.t, os.WriteFile(clientConfig(c.paths.DockerConfig), []byte(text), 0o600))
}

func (c client) text() string {
	data, err := os.ReadFile(clientConfig(c.paths.DockerConfig))
	assert.NilError(c.t, err)
	return string(data)
}

func (c client) current() string {
	current, err := currentIn(config.Source{Data: []byte(c.text())})
	assert.NilError(c.t, err)
	return current.Str
}

func TestItReplacesADeadDefaultUntilTheStop(t *testing.T) {
	for _, before := range []string{
		"{}\n", `{"currentContext": "default"}`, `{"currentContext":"","x":1.0}`,
		"{\n\t\"auths\": {\n\t\t\"a\": {\"currentContext\": \"é\"}\n\t}\n}\n",
	} {
		c := newClient(t, before, false)
		for range 2 {
			assert.NilError(t, c.Add(t.Context()))
			assert.Equal(t, c.current(), "rd")
		}
		assert.NilError(t, c.Deselect(t.Context()))
		assert.Equal(t, c.text(), before)
		assert.NilError(t, c.check(c.paths.DockerConfig))
	}
}

func TestTheUsersChoiceStays(t *testing.T) {
	for text, defaultAnswers := range map[string]bool{"{}": true, `{"currentContext": "other"}`: false, `{"currentContext": "rd"}`: false} {
		c := newClient(t, text, defaultAnswers)
		for _, step := range []func(context.Context) error{c.Add, c.Deselect} {
			assert.NilError(t, step(t.Context()))
			assert.Equal(t, c.text(), text)
		}
	}
	for _, later := range []string{"{}", `{"currentContext": "other"}`} {
		c := newClient(t, "{}", false)
		assert.NilError(t, c.Add(t.Context()))
		c.write(later)
		for _, step := range []func(context.Context) error{c.Add, c.Deselect, c.Remove} {
			assert.NilError(t, step(t.Context()))
			assert.Equal(t, c.text(), later)
		}
	}
}

func TestARemovedContextIsNotLeftCurrentWhereverItWasMade(t *testing.T) {
	c := newClient(t, `{"currentContext": "rd"}`, true)
	assert.NilError(t, c.Add(t.Context()))
	elsewhere := c
	elsewhere.paths.DockerConfig = t.TempDir()
	assert.NilError(t, elsewhere.Remove(t.Context()))
	assert.Equal(t, c.text(), "{}")
	assert.ErrorIs(t, c.check(c.paths.DockerConfig), os.ErrNotExist)
}

func TestAnotherContextOfTheSameNameIsLeftAlone(t *testing.T) {
	theirs := newClient(t, "{}", false)
	assert.NilError(t, theirs.Add(t.Context()))
	ours := theirs
	ours.paths.Data, ours.paths.Sockets = t.TempDir(), "/other"
	assert.ErrorContains(t, ours.Add(t.Context()), "docker context rm --force rd")
	assert.NilError(t, ours.Remove(t.Context()))
	assert.NilError(t, theirs.check(theirs.paths.DockerConfig))
	assert.Equal(t, theirs.current(), "rd")

	ours.paths.Instance = "work"
	assert.NilError(t, ours.Add(t.Context()))
	assert.Equal(t, ours.name(), "rd-work")
}

func TestABrokenClientConfigIsLeftAloneAndTriedAgain(t *testing.T) {
	c := newClient(t, `{"auths": `, false)
	assert.ErrorContains(t, c.Add(t.Context()), "config.json is not a JSON object")
	assert.Equal(t, c.text(), `{"auths": `)
	c.write("")
	assert.NilError(t, c.Add(t.Context()))
	assert.Equal(t, c.current(), "rd")
}

func TestVersion1RecordOpens(t *testing.T) {
	c := newClient(t, `{"currentContext": "rd"}`, false)
	stored := `{"version": 1, "data": {"folder": "FOLDER", "madeCurrent": true, "previous": "\"default\""}}`
	assert.NilError(t, os.WriteFile(c.paths.ContextRecord(), []byte(strings.ReplaceAll(stored, "FOLDER", c.paths.DockerConfig)), 0o600))
	assert.NilError(t, c.Deselect(t.Context()))
	assert.Equal(t, c.current(), "default")
}

func TestWhichEnginesCountAsAnswering(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.Assert(t, !answers(t.Context(), "missing"))
	for name, tc := range map[string]struct {
		serve http.HandlerFunc
		want  bool
	}{
		"healthy": {func(http.ResponseWriter, *http.Request) {}, true},
		"slow":    {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, true},
		"failing": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }, false},
		"broken":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false},
	} {
		listener, err := net.Listen("unix", name)
		assert.NilError(t, err)
		go func() { _ = http.Serve(listener, tc.serve) }()
		assert.Equal(t, answers(t.Context(), name), tc.want, name)
		assert.NilError(t, listener.Close())
	}
}

func TestRemovalCopesWithWhatElseHasHappened(t *testing.T) {
	c := newClient(t, "{}", false)
	assert.NilError(t, c.Add(t.Context()))
	assert.NilError(t, os.RemoveAll(c.paths.DockerConfig+"/contexts"))
	assert.NilError(t, c.Remove(t.Context()))
	assert.Equal(t, c.text(), "{}")

	c = newClient(t, "broken", true)
	assert.NilError(t, c.Add(t.Context()))
	assert.NilError(t, c.Remove(t.Context()))
	assert.ErrorIs(t, c.check(c.paths.DockerConfig), os.ErrNotExist)
}
