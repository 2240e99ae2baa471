package app

import (
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func TestAClusterHoldsBackSettledAndNeverDocker(t *testing.T) {
	for name, tc := range map[string]struct {
		change  func(*observed)
		ready   control.ConditionStatus
		settled control.Reason
	}{
		"ready":                     {func(*observed) {}, control.True, messages.ReasonSettled},
		"an earlier guest's word":   {func(o *observed) { o.kubernetes.status.Guest = nil }, control.False, control.ReasonProgressing},
		"an earlier generation":     {func(o *observed) { o.kubernetes.status.Generation-- }, control.True, control.ReasonProgressing},
		"a process is yet to hear":  {func(o *observed) { o.processes.Services[config.NeedsKubernetes] = false }, control.True, control.ReasonProgressing},
		"an upgrade cannot be had":  {func(o *observed) { o.kubernetes.status.Failure = "no" }, control.True, control.ReasonFailed},
		"its actor is down":         {func(o *observed) { o.kubernetes.status = nil }, control.Unknown, control.ReasonProgressing},
		"its actor is parked":       {func(o *observed) { o.park(messages.Kubernetes) }, control.Unknown, control.ReasonFailed},
		"its actor is still to end": {func(o *observed) { o.kubernetes = kubernetesChild{leaving: true} }, control.False, control.ReasonProgressing},
	} {
		o := healthy()
		o.desired.Settings.Kubernetes.Enabled, o.processes.Services[config.NeedsKubernetes] = true, true
		o.kubernetes = kubernetesChild{wanted: true, status: &messages.KubernetesStatus{Status: messages.Status{Generation: 7, Guest: someGuest{}}, Finding: messages.Yes(messages.ReasonReady)}}
		tc.change(o)
		status := o.status(control.Status{}, long)
		assert.Equal(t, status.Condition(control.KubernetesReady).Status, tc.ready, name)
		assert.Equal(t, status.Condition(control.Settled).Reason, tc.settled, name)
		assert.Equal(t, o.proxySpec().Refusal, "", name)
	}
}
