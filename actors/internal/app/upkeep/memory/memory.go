// Package memory is the actor that tells of each program that the guest's kernel kills for lack of memory.
//
// It receives a ServiceSpec, reports nothing, and adds warnings to the events. A crash of it loses the kills until it is back.
package memory

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/actors/journal"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// followLog prints the kernel's new lines until its input closes. Docker's own events
	// would miss builds, pods and nerdctl, and do not say which limit was reached.
	followLog = `exec 3<&0; { read -r _ <&3; kill $$; } >/dev/null & exec dmesg --follow-new --notime`
	// quietTime keeps a container that restarts without end from filling the events.
	quietTime = time.Minute
	// nameTimeout is how long a warning waits for a container's name.
	nameTimeout = 30 * time.Second
)

var (
	// killLine matches the cgroup whose limit was reached, if any, and the victim's cgroup and program.
	killLine = regexp.MustCompile(`^oom-kill:.*?,(?:global_oom|oom_memcg=([^,]*)),task_memcg=([^,]*),task=(.*),pid=\d+`)
	// containerScope matches the runtime and the ID in a container's cgroup.
	containerScope = regexp.MustCompile(`/(docker|nerdctl|cri-containerd)-([0-9a-f]{64})\.scope`)
)

// Spec describes the actor.
func Spec(paths paths.Paths) supervisor.Spec {
	return actor.Spec(messages.Memory, actor.Job(messages.ServiceSpec.SameGuest, func(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
		return guestscript.RunCommand(ctx, spec.Guest, "dmesg", []string{"sh", "-c", followLog}, func(ctx context.Context, log io.ReadWriter) error {
			return watch(log, func(id string) string { return nameOf(ctx, spec.Guest, id) }, func(text string) { journal.Warn(paths, self.Path(), text) })
		})
	}))
}

// watch reads the kernel's log. It warns at most once in quietTime of each cgroup.
func watch(log io.Reader, nameOf func(id string) string, warn func(string)) error {
	lines, warned, since := bufio.NewScanner(log), map[string]bool{}, time.Now()
	for lines.Scan() {
		found := killLine.FindStringSubmatch(lines.Text())
		if time.Since(since) > quietTime {
			warned, since = map[string]bool{}, time.Now()
		}
		if found != nil && !warned[found[2]] {
			warned[found[2]] = true
			warn(describe(found[1], found[2], found[3], nameOf))
		}
	}
	return lines.Err()
}

func describe(limited, cgroup, program string, nameOf func(id string) string) string {
	victim := strconv.Quote(program)
	switch scope := containerScope.FindStringSubmatch(cgroup); {
	case strings.Contains(cgroup, ":docker:"):
		victim += " in a build step"
	case scope == nil:
	case scope[1] == "docker":
		victim += " in the container " + cmp.Or(nameOf(scope[2]), scope[2][:12])
	case scope[1] == "nerdctl":
		victim += " in the container " + scope[2][:12]
	default:
		victim += " in the container " + scope[2][:12] + " of a pod"
	}
	// system.slice holds all containers and kubepods.slice all pods, so their limits follow from vm.memory.
	if limited == "" || limited == "/system.slice" || limited == "/kubepods.slice" {
		return fmt.Sprintf("the guest ran out of memory, and killed %s; raise vm.memory", victim)
	}
	return fmt.Sprintf("the guest killed %s, which had reached its own memory limit", victim)
}

// nameOf returns a container's name, or "". The engine's recent events have it even after --rm has removed the container.
func nameOf(ctx context.Context, guest messages.Guest, id string) string {
	ctx, cancel := context.WithTimeout(ctx, nameTimeout)
	defer cancel()
	events := dockerapi.ForGuest(guest).Events(ctx, client.EventsListOptions{Since: "1", Filters: client.Filters{}.Add("type", "container").Add("container", id)})
	select {
	case event := <-events.Messages:
		return event.Actor.Attributes["name"]
	case <-events.Err:
		return ""
	}
}
