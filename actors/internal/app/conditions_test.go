package app

import (
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

type someGuest struct{ messages.Guest }

var long = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func reported(t control.ConditionType, f messages.Finding) control.Condition {
	return f.After(control.Condition{Type: t}, 7, long)
}

func healthy() *observed {
	o := &observed{
		desired: Desired{Generation: 7, Running: true, Settings: config.Defaults()},
		vm: &messages.VMStatus{
			Status:  messages.Status{Generation: 7, Guest: someGuest{}},
			Created: reported(control.Created, messages.Yes(messages.ReasonCreated)),
			Running: reported(control.Running, messages.Yes(messages.ReasonStarted)),
		},
		engine:    &messages.EngineStatus{Ready: reported(control.ContainerEngineReady, messages.Yes(messages.ReasonReady))},
		ports:     &messages.PortsStatus{Status: messages.Status{Generation: 7, Guest: someGuest{}}},
		processes: messages.ProcessesStatus{Status: messages.Status{Generation: 7}, Services: messages.Services{config.NeedsEngine: true}},
	}
	o.observeChild(supervisor.Event{Path: messages.DockerProxy, Kind: supervisor.Started})
	return o
}

func (o *observed) park(name string) {
	o.observeChild(supervisor.Event{Path: name, Kind: supervisor.Parked, Err: errors.New("no")})
}

func TestConditions(t *testing.T) {
	crash := func(name string) func(*observed) {
		return func(o *observed) { o.observeChild(supervisor.Event{Path: name, Kind: supervisor.Crashed}) }
	}
	for name, tc := range map[string]struct {
		change  func(*observed)
		engine  control.ConditionStatus
		settled control.Reason
		refuses bool
	}{
		"healthy":                                {func(*observed) {}, control.True, messages.ReasonSettled, false},
		"a new generation":                       {func(o *observed) { o.desired.Generation++ }, control.True, control.ReasonProgressing, false},
		"the engine has not probed":              {func(o *observed) { o.desired.Generation, o.vm.Generation = 8, 8 }, control.True, control.ReasonProgressing, false},
		"the proxy is down":                      {crash(messages.DockerProxy), control.False, control.ReasonProgressing, false},
		"the vm is down":                         {crash(messages.VM), control.False, control.ReasonProgressing, false},
		"the engine is down":                     {crash(messages.Engine), control.Unknown, control.ReasonProgressing, false},
		"the ports actor is down":                {crash(messages.Ports), control.True, control.ReasonProgressing, false},
		"the ports are an earlier guest's":       {func(o *observed) { o.ports.Guest = nil }, control.True, control.ReasonProgressing, false},
		"the ports actor is parked":              {func(o *observed) { o.park(messages.Ports) }, control.True, control.ReasonFailed, false},
		"upkeep is parked":                       {func(o *observed) { o.park(messages.Upkeep) }, control.True, messages.ReasonSettled, false},
		"the engine is containerd":               {func(o *observed) { o.desired.Settings.Engine.Name = config.Containerd }, control.True, messages.ReasonSettled, true},
		"the connection is lost":                 {func(o *observed) { o.vm.Guest = nil }, control.False, control.ReasonProgressing, false},
		"asked to stop":                          {func(o *observed) { o.desired.Running = false }, control.False, control.ReasonProgressing, true},
		"a process is yet to hear of the engine": {func(o *observed) { o.processes.Services = nil }, control.True, control.ReasonProgressing, false},
		"a process is starting":                  {func(o *observed) { o.processes.Stage = "starting" }, control.True, control.ReasonProgressing, false},
		"a process has failed":                   {func(o *observed) { o.processes.Warnings = []string{"failed"} }, control.True, messages.ReasonSettled, false},
		"the vm gave up":                         {func(o *observed) { o.vm.Guest, o.vm.Failure = nil, "no" }, control.False, control.ReasonFailed, true},
		"it gave up on an older generation": {
			func(o *observed) { o.vm.Guest, o.vm.Failure, o.desired.Generation = nil, "no", 8 }, control.False, control.ReasonProgressing, false,
		},
		"the engine actor is parked, and clients are refused if no dockerd answers": {
			func(o *observed) { o.park(messages.Engine) }, control.Unknown, control.ReasonFailed, true,
		},
	} {
		o := healthy()
		tc.change(o)
		status := o.status(control.Status{}, time.Now())
		assert.Check(t, cmp.Equal(status.Condition(control.ContainerEngineReady).Status, tc.engine), name)
		assert.Check(t, cmp.Equal(status.Condition(control.Settled).Reason, tc.settled), name)
		assert.Check(t, cmp.Equal(o.proxySpec().Refusal != "", tc.refuses), name)
	}
}

func TestAMirroredConditionKeepsItsTimeAndGeneration(t *testing.T) {
	o := healthy()
	o.desired.Generation++
	status := o.status(control.Status{}, time.Now())
	for _, mirrored := range []control.ConditionType{control.Created, control.Running, control.ContainerEngineReady} {
		assert.Equal(t, status.Condition(mirrored).LastTransitionTime, long)
		assert.Equal(t, status.Condition(mirrored).ObservedGeneration, int64(7))
	}
}

func TestReadinessIsDatedFromTheProxysReturn(t *testing.T) {
	o, back := healthy(), long.Add(2*time.Hour)
	o.observeChild(supervisor.Event{Path: messages.DockerProxy, Kind: supervisor.Crashed})
	status := o.status(control.Status{}, long.Add(time.Hour))
	o.observeChild(supervisor.Event{Path: messages.DockerProxy, Kind: supervisor.Started})
	status = o.status(o.status(status, back), back.Add(time.Hour))
	assert.Equal(t, status.Condition(control.ContainerEngineReady).LastTransitionTime, back)
}

func TestOnlyARebootOfABrokenEngineReplacesTheSystemDisk(t *testing.T) {
	o := healthy()
	o.setDesired(Desired{Generation: 8, RebootedAt: 8})
	o.engine.Ready.Reason = control.ReasonFailed
	o.setDesired(Desired{Generation: 9, RebootedAt: 8})
	assert.Equal(t, o.vmSpec().RebuildAt, int64(0))
	o.setDesired(Desired{Generation: 10, RebootedAt: 10})
	assert.Equal(t, o.vmSpec().RebuildAt, int64(10))
}

func TestARebootWaitsForTheProcessesThatItsEditStops(t *testing.T) {
	o := healthy()
	o.processes.Alive, o.sentVMSpec = true, new(o.vmSpec())
	o.desired.Generation, o.desired.Settings.Logs.Keep = 8, 1
	assert.Assert(t, !o.rebootWaits())
	o.desired.Settings.VM.CPUs++
	assert.Assert(t, o.rebootWaits())
	o.processes.Generation, o.processes.Stopping = 8, true
	assert.Assert(t, o.rebootWaits())
	o.processes.Stopping = false
	assert.Assert(t, !o.rebootWaits())
}

func TestAParkedEngineActorNeitherCutsOffDockerNorHoldsClients(t *testing.T) {
	o := healthy()
	o.park(messages.Engine)
	spec := o.proxySpec()
	assert.Assert(t, spec.Guest != nil, "a dockerd that still runs serves on")
	assert.Assert(t, cmp.Contains(spec.Refusal, "rd start"))
}
