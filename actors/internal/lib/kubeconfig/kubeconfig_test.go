package kubeconfig

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/config/paths"
)

type user struct {
	Entry
	t *testing.T
}

// newUser has a KUBECONFIG of the files a and b, after one that `rd env` has put there.
func newUser(t *testing.T, files map[string]string) user {
	home := t.TempDir()
	paths := paths.Paths{Instance: "work", Home: home, Data: home + `/data/it's: "odd"`, UserKubeconfig: home + "/data/default/kubeconfig::" + home + "/a:" + home + "/b"}
	assert.NilError(t, os.MkdirAll(paths.Data, 0o700))
	u := user{Of(paths), t}
	for name, text := range files {
		u.write(name, text)
	}
	assert.NilError(t, u.Choose())
	return u
}

func (u user) write(name, text string) {
	assert.NilError(u.t, os.WriteFile(filepath.Join(u.paths.Home, name), []byte(text), 0o600))
}

func (u user) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(u.paths.Home, name))
	return string(text)
}

func (u user) publish(api string) error {
	return u.Publish(u.t.Context(), netip.MustParseAddrPort(api), cluster.Keys{})
}

const production = `# Mine.
clusters:
- name: production # careful
  unheard-of: true
users: []
contexts:
- name: production
current-context: production
`

func TestTheUsersEntriesStay(t *testing.T) {
	u := newUser(t, map[string]string{"b": production})
	assert.NilError(t, u.publish("127.0.0.1:6443"))
	assert.Equal(t, u.OtherCurrent(), "production")
	u.write("b", strings.Replace(u.read("b"), "    user: rd-work\n", "    user: rd-work\n    namespace: shop\n", 1))

	assert.NilError(t, u.publish("127.0.0.2:6444"))
	for _, want := range []string{"server: https://127.0.0.2:6444", "tls-server-name: localhost", "namespace: shop"} {
		assert.Check(t, cmp.Contains(u.read("b"), want))
	}
	assert.NilError(t, u.Remove(t.Context()))
	assert.Equal(t, u.read("a")+u.read("b"), production)
	left, _ := os.ReadDir(u.paths.Data)
	assert.Assert(t, cmp.Len(left, 0))
}

func TestItIsCurrentOnlyIfNoneIs(t *testing.T) {
	for _, empty := range []string{"", "# Mine.\n", "{}", "clusters: null\ncontexts: null\ncurrent-context: \"\"\n", `{"clusters": [], "current-context": null}`} {
		u := newUser(t, map[string]string{"a": empty})
		assert.NilError(t, u.publish("127.0.0.1:6443"))
		d := u.documents()[0]
		assert.Assert(t, d.current() == "rd-work" && d.isOwnedBy("rd-work", u.paths.Data), u.read("a"))
		assert.NilError(t, u.Remove(t.Context()))
		assert.Assert(t, !strings.Contains(u.read("a"), "rd-work"), u.read("a"))
		assert.Equal(t, strings.Contains(u.read("a"), "Mine"), strings.Contains(empty, "Mine"))
	}
	u := newUser(t, map[string]string{"a": "", "b": production})
	assert.NilError(t, u.publish("127.0.0.1:6443"))
	assert.Equal(t, u.OtherCurrent(), "production")
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	for text, says := range map[string]string{
		"contexts: [{name: rd-work}]\ncurrent-context: rd-work": "another entry of that name",
		"clusters: [": "is not a kubeconfig", "- a list": "is not a kubeconfig", "users: {a: b}": "not a list",
	} {
		u := newUser(t, map[string]string{"a": text})
		assert.ErrorContains(t, u.publish("127.0.0.1:6443"), says)
		assert.Assert(t, exists(u.paths.Kubeconfig()))
		assert.NilError(t, u.Remove(t.Context()))
		assert.Equal(t, u.read("a"), text)
	}
}

func TestRemovingLosesNothing(t *testing.T) {
	u := newUser(t, map[string]string{"a": production})
	assert.NilError(t, os.WriteFile(u.paths.Kubeconfig(), []byte(production), 0o600))
	assert.NilError(t, u.publish("127.0.0.1:6443"))
	whole := u.read("a")
	u.write("a", whole+"[")
	assert.ErrorContains(t, u.Remove(t.Context()), "is not a kubeconfig")

	u.write("a", whole)
	assert.NilError(t, u.Remove(t.Context()))
	assert.Equal(t, u.read("a"), production)
	own, err := os.ReadFile(u.paths.Kubeconfig())
	assert.NilError(t, err)
	assert.Equal(t, string(own), strings.Replace(production, "current-context: production", `current-context: ""`, 1))
}
