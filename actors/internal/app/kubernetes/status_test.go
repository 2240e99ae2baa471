package kubernetes

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func TestWhatTheReportsMean(t *testing.T) {
	guest := new(fakeGuest)
	var none messages.Finding
	ready, starting := messages.Yes(messages.ReasonReady), messages.No(messages.ReasonStarting, "starting Kubernetes")
	stopping, notAnswering := messages.No(messages.ReasonStopping, "deleting"), messages.No(messages.ReasonNotAnswering, "waiting for the kubelet")
	probed := func(waitingFor, failure string) *messages.MonitorStatus {
		return &messages.MonitorStatus{Status: messages.Status{Failure: failure}, WaitingFor: waitingFor}
	}
	for name, tc := range map[string]struct {
		before messages.Finding
		now    observed
		want   messages.Finding
	}{
		"the children first start": {none, observed{down: "setup"}, none},
		"a new guest":              {none, observed{}, starting},
		"a new generation":         {ready, observed{}, none},
		"after a reset":            {stopping, observed{}, starting},
		"a stage of setup":         {ready, observed{setup: messages.SetupStatus{Finding: stopping}}, stopping},
		"a part is starting":       {starting, observed{monitor: probed("the kubelet", "")}, messages.No(messages.ReasonStarting, "starting the kubelet")},
		"all parts answer":         {starting, observed{monitor: probed("", "")}, ready},
		"a part stops answering":   {ready, observed{monitor: probed("the kubelet", "")}, notAnswering},
		"it still does not answer": {notAnswering, observed{monitor: probed("the kubelet", "")}, notAnswering},
		"it keeps exiting":         {notAnswering, observed{monitor: probed("the kubelet", "why")}, messages.No(control.ReasonFailed, "why")},
		"a child restarts":         {ready, observed{down: "images", monitor: probed("", "")}, messages.No(messages.ReasonRecovering, "restarting kubernetes/images")},
		"a child is parked":        {ready, observed{down: "images", failure: "why"}, messages.No(control.ReasonFailed, "why")},
	} {
		tc.now.spec = messages.KubernetesSpec{Running: true, Guest: guest, Settings: config.Kubernetes{Enabled: true}}
		before := messages.KubernetesStatus{Finding: tc.before}
		if tc.before != none {
			before.Guest = guest
		}
		assert.Check(t, cmp.Equal(tc.now.finding(before), tc.want), name)
	}
}

func TestTheActorIsNotIdleWhileTheKubeconfigHasItsEntry(t *testing.T) {
	o := observed{setup: messages.SetupStatus{Finding: messages.No(messages.ReasonDisabled, "")}}
	assert.Assert(t, o.status(messages.KubernetesStatus{}).Idle)
	o.setup.Warnings = []string{"cannot remove the context"}
	assert.Assert(t, !o.status(messages.KubernetesStatus{}).Idle)
}
