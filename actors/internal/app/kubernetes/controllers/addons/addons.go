// Package addons has an actor for each add-on that runs as a pod. It installs or removes the add-on, and says when that fails.
//
// Each receives a ClusterSpec and reports a ControllerStatus. A crash of it leaves the pod running.
package addons

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/kubeapi"
	"example.com/rd/actors/internal/lib/release"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/lima/guest/protocol"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// startTimeout is how long a pod may take to get ready, before that is a warning.
const startTimeout = 5 * time.Minute

// Specs describes the actors.
func Specs(paths paths.Paths) (specs []supervisor.Spec) {
	for _, a := range all {
		spec := actor.Spec(string(a.name), actor.Job(func(a, b messages.ClusterSpec) bool { return a.Cluster == b.Cluster },
			func(ctx context.Context, self *supervisor.Self, spec messages.ClusterSpec) error {
				// The cluster's own start comes first, as they would compete for the processors.
				if spec.Cluster.API == nil || spec.Cluster.WaitingFor != "" {
					return nil
				}
				j := job{addon: a, self: self, paths: paths, spec: spec, api: kubeapi.Client{Transport: spec.Cluster.API}}
				if err := j.run(ctx); err != nil {
					return fmt.Errorf("the add-on %s cannot start: %w", a.name, err)
				}
				return nil
			}))
		// A network that has failed may need minutes to come back.
		spec.Backoff = supervisor.Backoff{Min: 10 * time.Second, Max: 2 * time.Minute}
		specs = append(specs, spec)
	}
	return specs
}

// job is one run, for one spec.
type job struct {
	addon
	self  *supervisor.Self
	paths paths.Paths
	spec  messages.ClusterSpec
	api   kubeapi.Client
	// problems are the warnings of the last reconcile.
	problems []string
	// unreadySince is zero while the pod is ready.
	unreadySince time.Time
	// cleanedUp says that the guest has nothing left of a removed add-on.
	cleanedUp bool
}

func (j *job) run(ctx context.Context) error {
	if !j.spec.Wants(j.name) {
		return j.api.Follow(ctx, j.remove, j.settle, j.watched()...)
	}
	if err := j.installProgram(ctx); errors.Is(err, release.ErrNoAddon) {
		j.settle([]string{fmt.Sprintf("the cluster runs without the add-on %s, as %v, or add %[1]q to kubernetes.disable", j.name, err)})
		return nil
	} else if err != nil {
		return err
	}
	return j.api.Follow(ctx, j.reconcile, j.settle, j.watched()...)
}

func (j *job) settle(warnings []string) {
	actor.Report(j.self, messages.ControllerStatus{Status: messages.Status{Warnings: append(warnings, j.problems...)}, Settled: j.spec.Cluster})
}

func (j *job) stage(text string) {
	actor.Report(j.self, messages.ControllerStatus{Status: messages.Status{Warnings: j.problems}, Stage: text})
}

func (j *job) installProgram(ctx context.Context) error {
	if j.program == (release.Addon{}) {
		return nil
	}
	request := protocol.AddonProgram{Name: j.program.Name, Version: j.program.Version}
	if has, err := protocol.HasAddon.Call(ctx, j.spec.Guest, request); has || err != nil {
		return err
	}
	path, err := release.From(j.paths, j.spec.Settings.Source, j.spec.Network).FetchAddon(ctx, j.program, j.stage)
	if err != nil {
		return err
	}
	j.stage("copying " + j.program.Name + " to the guest")
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	request.Size = info.Size()
	return protocol.InstallAddon.Upload(ctx, j.spec.Guest, request, file)
}

// reconcile polls while the pod starts, as no event would tell that this takes too long.
func (j *job) reconcile(ctx context.Context) error {
	for {
		found, err := j.findRivals(ctx, j.api)
		if err != nil {
			return err
		} else if found.First && j.name != config.IngressAddon {
			return j.remove(ctx)
		}
		if err := j.apply(ctx, found); err != nil {
			return kubeapi.ObjectFailure(err)
		}
		if starting, err := j.check(ctx); !starting || err != nil {
			return err
		}
		j.stage(fmt.Sprint("starting the add-on ", j.name))
		if !actor.Sleep(ctx, kubeapi.PollInterval) {
			return ctx.Err()
		}
	}
}

// apply leaves the user's own edits alone, until rd has another manifest.
func (j *job) apply(ctx context.Context, found rivals) error {
	objects, hash := j.manifest(found)
	deployment, err := kubeapi.Get[struct{ Metadata kubeapi.Metadata }](ctx, j.api, objects[len(objects)-1].Path)
	if kubeapi.IgnoreNotFound(err) != nil || deployment.Metadata.Annotations[hashAnnotation] == hash {
		return err
	}
	j.cleanedUp = false
	for _, object := range objects {
		if err := j.api.Apply(ctx, object.Path, object.Text); err != nil {
			return err
		}
	}
	return nil
}

// check sets the problems, and reports whether the pod is still starting.
func (j *job) check(ctx context.Context) (starting bool, err error) {
	pods, err := kubeapi.List[kubeapi.Pod](ctx, j.api, j.podsPath())
	if err != nil {
		return false, err
	}
	ready, failure := health(pods)
	// This program answers its probe before it has made its rules, and also after it has failed to.
	if ready && j.name == config.NetworkPolicyAddon {
		if ready, err = protocol.HasPolicyRules.Call(ctx, j.spec.Guest, protocol.None{}); err != nil {
			return false, kubeapi.ObjectFailure(err)
		}
	}
	if j.problems = nil; ready {
		j.unreadySince = time.Time{}
		return false, nil
	} else if j.unreadySince.IsZero() {
		j.unreadySince = time.Now()
	}
	if failure == "" && time.Since(j.unreadySince) > startTimeout {
		failure = "it is not ready"
	}
	if failure != "" {
		j.problems = []string{fmt.Sprintf("the add-on %s has failed: %s. See `rd kubectl -n kube-system describe pod -l app=%s`", j.name, failure, j.objectName())}
	}
	return failure == "", j.noteIgnoredPolicies(ctx)
}

func (j *job) noteIgnoredPolicies(ctx context.Context) error {
	if j.name != config.NetworkPolicyAddon {
		return nil
	}
	policies, err := kubeapi.List[struct{}](ctx, j.api, policiesPath+"?limit=1")
	if len(policies) > 0 {
		j.problems = append(j.problems, fmt.Sprintf("the cluster has network policies, and the add-on %s that enforces them is not running", j.name))
	}
	return err
}

// remove deletes the objects from the last to the first, so the first shows whether any is left.
func (j *job) remove(ctx context.Context) error {
	j.problems = nil
	objects, _ := j.manifest(rivals{})
	if _, err := kubeapi.Get[struct{}](ctx, j.api, objects[0].Path); err == nil {
		for i := len(objects) - 1; i >= 0; i-- {
			if err := j.deleteOwn(ctx, objects[i].Path); err != nil {
				return kubeapi.ObjectFailure(err)
			}
		}
	} else if !errors.Is(err, kubeapi.ErrNotFound) {
		return err
	}
	if j.name != config.NetworkPolicyAddon || j.cleanedUp {
		return nil
	}
	// Its rules outlive it, and would drop the packets that it was to judge.
	if pods, err := kubeapi.List[struct{}](ctx, j.api, j.podsPath()); err != nil || len(pods) > 0 {
		return err
	}
	err := protocol.RemovePolicyRules.Do(ctx, j.spec.Guest, protocol.None{})
	j.cleanedUp = err == nil
	return kubeapi.ObjectFailure(err)
}

// deleteOwn spares an object whose name is fixed by its readers, if the user's own counterpart has taken it over.
func (j *job) deleteOwn(ctx context.Context, path string) error {
	if _, name, fixed := strings.Cut(j.rivalsPath, "metadata.name="); fixed && strings.HasSuffix(path, "/"+name) {
		if found, err := j.findRivals(ctx, j.api); found.First || err != nil {
			return err
		}
	}
	return j.api.Delete(ctx, path)
}
