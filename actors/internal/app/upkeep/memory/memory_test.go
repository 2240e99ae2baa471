package memory

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestEachKillNamesItsContainerAndTheLimit(t *testing.T) {
	line := func(limit, cgroup string, id byte) string {
		cgroup = strings.Replace(cgroup, "ID", strings.Repeat(string(id), 64), 1)
		return fmt.Sprintf("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=x,mems_allowed=0,%s,task_memcg=%s,task=a,b c,pid=7,uid=0\nOut of memory: Killed\n", limit, cgroup)
	}
	log := line("oom_memcg=/system.slice", "/system.slice/docker-ID.scope", 'a') +
		line("oom_memcg=/system.slice", "/system.slice/docker-ID.scope", 'a') +
		line("oom_memcg=/system.slice/docker-b.scope", "/system.slice/docker-ID.scope", 'b') +
		line("global_oom", "/system.slice/nerdctl-ID.scope", 'c') +
		line("oom_memcg=/kubepods.slice", "/kubepods.slice/pod.slice/cri-containerd-ID.scope", 'd') +
		line("global_oom", "/rd.slice/rd-ssh.service", 'e')
	var warnings []string
	nameOf := func(id string) string { return map[byte]string{'a': "web"}[id[0]] }
	assert.NilError(t, watch(strings.NewReader(log), nameOf, func(text string) { warnings = append(warnings, text) }))
	assert.DeepEqual(t, warnings, []string{
		`the guest ran out of memory, and killed "a,b c" in the container web; raise vm.memory`,
		`the guest killed "a,b c" in the container bbbbbbbbbbbb, which had reached its own memory limit`,
		`the guest ran out of memory, and killed "a,b c" in the container cccccccccccc; raise vm.memory`,
		`the guest ran out of memory, and killed "a,b c" in the container dddddddddddd of a pod; raise vm.memory`,
		`the guest ran out of memory, and killed "a,b c"; raise vm.memory`,
	})
}
