package actors

import (
	"context"
	"errors"
	"fmt"

	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/actors/internal/lib/kubeconfig"
	"example.com/rd/actors/internal/lib/release"
	"example.com/rd/config"
)

// CheckRelease asks the source whether it has the version that some settings lead to. One that it lacks is a *config.Error.
func (o Offline) CheckRelease(ctx context.Context, settings config.Settings) error {
	record, err := cluster.Read(o.paths)
	if wanted := record.Wanted(settings.Kubernetes.Version); err == nil && wanted != record.Version {
		_, err = release.From(o.paths, settings.Kubernetes.Source, settings.Network).Resolve(ctx, wanted)
	}
	if errors.Is(err, release.ErrUnknown) {
		return &config.Error{Cause: err.Error()}
	}
	return err
}

// ChooseKubeconfig records this command's KUBECONFIG for a new cluster, as a running daemon may have another. It returns warnings.
func (o Offline) ChooseKubeconfig() []string {
	entry := kubeconfig.Of(o.paths)
	if file, err := config.Load(o.paths.Config); err != nil || !file.Settings.Kubernetes.Enabled || entry.Recorded() {
		return nil
	}
	_ = entry.Choose() // With no data folder there is no daemon, and the next one inherits this environment.
	if other := entry.OtherCurrent(); other != "" {
		return []string{fmt.Sprintf("kubectl's current context stays %q; use `kubectl --context %s`, `kubectl config use-context %[2]s` or `rd kubectl`", other, entry.Name())}
	}
	return nil
}

// ResetCluster asks for the cluster's data to be deleted when the VM next runs, and reports whether there is any.
func (o Offline) ResetCluster() (bool, error) { return cluster.AskReset(o.paths) }

func clusterEffects(now, next config.Kubernetes) []string {
	switch {
	case now.Enabled && !next.Enabled:
		return []string{"stop Kubernetes, and keep its data"}
	case !now.Enabled && next.Enabled:
		return []string{"start Kubernetes"}
	case next.Enabled && now.Version != next.Version:
		return []string{"upgrade Kubernetes, unless it has that version"}
	}
	return nil
}
