package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

const (
	probeInterval = 3 * time.Second
	// The guest is asked about its processes this often while something lacks, and else for those that no probe reaches.
	mendUnwell, mendWell = 10 * time.Second, time.Minute
	// failedStarts is how many restarts of one part, with the cluster never ready between them, make a failure.
	failedStarts = 5
	// patience is how many probes in a row may find something lacking: ten minutes or more.
	patience = 200
)

var errRenewalDue = errors.New("a certificate is due to be renewed")

// watcher follows a cluster whose API has been asked to start.
type watcher struct {
	*session
	api    api
	bootID string
	// tasks has the controllers, once the node has been started.
	tasks       sync.WaitGroup
	nodeStarted bool
	// restarts is how often each part had been restarted, when the cluster was first seen to lack something.
	restarts map[string]int
}

func (s *session) watch(ctx context.Context, bootID string) (err error) {
	w := &watcher{session: s, bootID: bootID}
	if w.api, err = connect(s.spec.Guest, s.record.Keys); err != nil {
		return err
	}
	defer w.api.close()
	defer w.tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	before := s.reported().Finding
	wasReady := before.Status == control.True || before.Reason == messages.ReasonNotAnswering
	var failure string
	for mended, unwell := time.Now(), 0; ; unwell++ {
		lacking, err := w.probe(ctx)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		switch {
		case lacking == "":
			wasReady, w.restarts, failure, unwell = true, nil, "", 0
			s.report(messages.Yes(messages.ReasonReady))
		case failure != "":
			s.report(messages.No(control.ReasonFailed, failure))
		case unwell > patience:
			s.report(messages.No(control.ReasonFailed, "the cluster has long been waiting for "+lacking+". See `rd kubectl get events -A`, or try `rd restart`."))
		case wasReady:
			s.report(messages.No(messages.ReasonNotAnswering, "waiting for "+lacking))
		default:
			s.stage("starting " + lacking)
		}
		if since := time.Since(mended); since > mendWell || since > mendUnwell && lacking != "" {
			if failure, err = w.mend(ctx); err != nil {
				return err
			}
			mended = time.Now()
		}
		if !actor.Sleep(ctx, probeInterval) {
			return ctx.Err()
		}
	}
}

// probe names the first thing that the cluster lacks, and takes the set-up as far as it can go.
func (w *watcher) probe(ctx context.Context) (lacking string, err error) {
	if renewed, err := w.record.Keys.Renewed(time.Now()); err == nil && !maps.Equal(renewed, w.record.Keys) {
		return "", errRenewalDue
	}
	if !w.api.has(ctx, "/readyz") {
		return "the API server", nil
	}
	// Only now, so that the user can go back from an upgrade that never starts.
	if w.record.Version != w.version {
		w.record.Version = w.version
		if err := w.record.Write(w.Paths); err != nil {
			return "", err
		}
	}
	if !w.nodeStarted {
		if _, err := w.script(ctx, nil, "node"); err != nil {
			return "", err
		}
		w.nodeStarted = true
		w.tasks.Go(func() { w.api.follow(ctx, w.publishServices, "/api/v1/services") })
		w.tasks.Go(func() { w.api.follow(ctx, w.provideVolumes, claimsPath, volumesPath) })
	}
	if !w.record.Furnished && !furnish(ctx, w.api) {
		return "the API server", nil
	}
	if lacking := w.nodeLacks(ctx); lacking != "" || w.record.Furnished {
		return lacking, nil
	}
	// A pod is refused until its namespace has this.
	if !w.api.has(ctx, "/api/v1/namespaces/default/serviceaccounts/default") {
		return "the controller manager", nil
	}
	if !dnsAnswers(ctx, w.api) {
		return "the cluster's DNS", nil
	}
	w.record.Furnished = true
	return "", w.record.Write(w.Paths)
}

type node struct {
	Status struct {
		NodeInfo   struct{ BootID, KubeletVersion string }
		Conditions []struct{ Type, Status, Message string }
	}
}

// nodeLacks does not take the node's word alone, which may be from before a reboot or the kubelet's death.
func (w *watcher) nodeLacks(ctx context.Context) string {
	n, err := get[node](ctx, w.api, "/api/v1/nodes/rd")
	info := n.Status.NodeInfo
	if err != nil || info.BootID != w.bootID || info.KubeletVersion != "v"+w.record.Version.String() || !w.api.has(ctx, "/api/v1/nodes/rd/proxy/healthz") {
		return "the kubelet"
	}
	for _, c := range n.Status.Conditions {
		if c.Type == "Ready" && c.Status == "True" {
			return ""
		} else if c.Type == "Ready" {
			return "the node: " + c.Message
		}
	}
	return "the node"
}

// mend returns why it does not help, if a part keeps exiting.
func (w *watcher) mend(ctx context.Context) (failure string, err error) {
	output, err := w.script(ctx, nil, "mend")
	first := w.restarts == nil
	if first {
		w.restarts = map[string]int{}
	}
	for line := range strings.Lines(output) {
		part, rest, _ := strings.Cut(line, " ")
		count, lastWords, _ := strings.Cut(rest, " ")
		restarts, _ := strconv.Atoi(strings.TrimSpace(count))
		if first {
			w.restarts[part] = restarts
		} else if failure == "" && restarts-w.restarts[part] >= failedStarts {
			failure = fmt.Sprintf("%s keeps exiting: %.300s See `rd shell -- journalctl -u kubernetes@%[1]s`. If nothing else helps, `rd kubernetes reset` deletes the cluster.", part, strings.TrimSpace(lastWords))
		}
	}
	return failure, err
}
