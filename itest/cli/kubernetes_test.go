package cli

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

func TestWhatKubernetesRefusesChangesNothing(t *testing.T) {
	in := rig.WithoutVM(t)
	enabling := func(more ...string) []string {
		return append(words("set", "kubernetes.enabled=true", "kubernetes.source="+in.Root+"/no bundle"), more...)
	}
	in.Refused(3, enabling("vm.memory=1GiB"), "vm.memory", "2GiB")
	in.Refused(3, enabling("vm.memory=2GiB", "kubernetes.version=v1.34.77"), "no bundle has no Kubernetes 1.34.77", "kubernetes.version")
	in.Refused(3, enabling("kubernetes.version=1.99"), "from 1.32 to")
	in.Refused(3, enabling("kubernetes.version=latest"), `such as "1.34"`)
	in.Refused(1, words("kubectl", "get", "pods"), "kubernetes.enabled=true")
	in.Refused(2, words("kubernetes", "reset"), "--yes")
	assert.Assert(t, cmp.Contains(in.Try("kubernetes", "reset", "--yes").Stderr, "there is no cluster"))
	assert.Assert(t, cmp.Contains(in.RD("env"), "KUBECONFIG='"+in.Path("kubeconfig")))
	expectNothingCreated(t, in)
}
