package cli

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

func TestWhatKubernetesRefusesChangesNothing(t *testing.T) {
	in := harness.WithoutVM(t)
	enabling := func(more ...string) []string {
		return append(words("set", "kubernetes.enabled=true", "kubernetes.source="+in.Root+"/no bundle"), more...)
	}
	in.ExpectExit(3, enabling("vm.memory=1GiB"), "vm.memory", "2GiB")
	in.ExpectExit(3, enabling("vm.memory=2GiB", "kubernetes.version=v1.34.77"), "no bundle has no Kubernetes 1.34.77", "kubernetes.version")
	in.ExpectExit(3, enabling("kubernetes.version=1.99"), "from 1.32 to")
	in.ExpectExit(3, enabling("kubernetes.version=latest"), `such as "1.34"`)
	in.ExpectExit(1, words("kubectl", "get", "pods"), "kubernetes.enabled=true")
	in.ExpectExit(2, words("kubernetes", "reset"), "--yes")
	assert.Assert(t, cmp.Contains(in.Try("kubernetes", "reset", "--yes").Stderr, "there is no cluster"))
	assert.Assert(t, cmp.Contains(in.RD("env"), "KUBECONFIG='"+in.Path("kubeconfig")))
	expectNothingCreated(t, in)
}
