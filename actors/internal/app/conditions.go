package app

import (
	"cmp"
	"time"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// observed is the desired state, and the latest from each child. A child that is down has no report.
type observed struct {
	desired Desired
	vm      *messages.VMStatus
	engine  *messages.EngineStatus
	// served is the latest guest over which the engine has answered.
	served     messages.Guest
	ports      *messages.PortsStatus
	fileEvents messages.FileEventsStatus
	upkeep     messages.UpkeepStatus
	kubernetes kubernetesChild
	processes  messages.ProcessesStatus
	toldVM     *messages.VMSpec
	rebuildAt  int64
	up         map[string]bool
	parked     map[string]error
}

func (o *observed) childEvent(name string, event supervisor.Event) {
	o.up[name] = event.Kind == supervisor.Started
	o.parked[name] = nil
	if event.Kind == supervisor.Parked {
		o.parked[name] = event.Err
	}
	if name == messages.Kubernetes {
		o.kubernetes.follow(event.Kind)
	}
	if event.Kind == supervisor.Crashed || event.Kind == supervisor.Stopped {
		switch name {
		case messages.VM:
			o.vm, o.toldVM = nil, nil
		case messages.Engine:
			o.engine = nil
		case messages.Ports:
			o.ports = nil
		case messages.FileEvents:
			o.fileEvents = messages.FileEventsStatus{}
		case messages.Upkeep:
			o.upkeep = messages.UpkeepStatus{}
		}
	}
}

func (o *observed) setEngine(status messages.EngineStatus) {
	if o.engine = &status; status.Ready.Status == control.True {
		o.served = status.Guest
	}
}

// setDesired takes a reboot of a guest whose engine cannot start as leave to replace
// the system disk. Unasked, that would end containers that may still be running.
func (o *observed) setDesired(next Desired) {
	if next.RebootedAt != o.desired.RebootedAt && o.engine != nil && o.engine.Ready.Reason == control.ReasonFailed {
		o.rebuildAt = next.RebootedAt
	}
	o.desired = next
}

func (o *observed) deleteConfirmed() bool {
	return o.desired.DeleteAt != 0 && o.vm != nil && o.vm.DeletedAt == o.desired.DeleteAt
}

// waitsForProcesses keeps the engine up for the user's processes while they stop.
func (o *observed) waitsForProcesses() bool {
	return !o.desired.Running && o.processes.Alive && o.toldVM != nil && o.toldVM.Running
}

// rebootWaits does the same for those that are stopped by an edit that also reboots the VM.
func (o *observed) rebootWaits() bool {
	stopping := o.processes.Alive && (o.processes.Stopping || o.processes.Generation != o.desired.Generation)
	return stopping && o.toldVM != nil && o.toldVM.Running && len(o.toldVM.Settings.Costing(config.RebootsVM, o.desired.Settings)) > 0
}

// processesCurrent is false until the processes that need a service have been told that it is ready.
func (o *observed) processesCurrent() bool {
	told := o.processes.Services[config.NeedsEngine] && o.processes.Services[config.NeedsKubernetes] == o.desired.Settings.Kubernetes.Enabled
	return o.processes.Generation == o.desired.Generation && (!o.desired.Running || told)
}

func (o *observed) vmCurrent() bool { return o.vm != nil && o.vm.Generation == o.desired.Generation }

func (o *observed) engineCurrent() bool {
	return o.engine != nil && o.engine.Ready.ObservedGeneration == o.desired.Generation
}

func (o *observed) engineReady() bool {
	return o.engineCurrent() && o.engine.Ready.Status == control.True
}

func (o *observed) sleeping() bool {
	return o.vm != nil && o.vm.Running.Reason == control.ReasonSleeping
}

func (o *observed) portsCurrent() bool {
	return o.ports != nil && o.ports.Generation == o.desired.Generation && o.ports.Guest == o.guest()
}

func (o *observed) engineBlocked() bool { return o.engineCurrent() && o.engine.Blocked }

func (o *observed) parkedMessage(name string) string {
	if cause := o.parked[name]; cause != nil {
		return messages.Parked(name, cause)
	}
	return ""
}

// failure is why the present generation will not come about, or empty.
func (o *observed) failure() string {
	if !o.desired.Running {
		return o.ownFailure()
	}
	return cmp.Or(o.ownFailure(), o.processes.Failure)
}

// ownFailure leaves out the user's processes, which Docker does not need.
func (o *observed) ownFailure() string {
	failure := o.parkedMessage(messages.VM)
	if o.vmCurrent() {
		failure = cmp.Or(failure, o.vm.Failure)
	}
	if !o.desired.Running {
		return failure
	}
	if o.engineBlocked() {
		failure = cmp.Or(failure, o.engine.Ready.Message)
	}
	return cmp.Or(failure, o.parkedMessage(messages.DockerProxy), o.parkedMessage(messages.Engine), o.parkedMessage(messages.Ports))
}

// absent is the finding for a condition whose actor has not reported.
func (o *observed) absent(name string) messages.Finding {
	if message := o.parkedMessage(name); message != "" {
		return messages.Unsure(control.ReasonFailed, message)
	}
	return messages.Unsure(messages.ReasonStarting, "waiting for "+name)
}

// status builds every condition afresh, so none can outlive its source. Of previous it uses only the times.
func (o *observed) status(previous control.Status, now time.Time) control.Status {
	generation := o.desired.Generation
	own := func(t control.ConditionType, f messages.Finding, observedGeneration int64) control.Condition {
		return f.After(previous.Condition(t), observedGeneration, now)
	}
	unreported := func(t control.ConditionType, f messages.Finding) control.Condition {
		return own(t, f, previous.Condition(t).ObservedGeneration)
	}

	s := messages.NewStatus(generation, o.desired.Running)
	created, running := unreported(control.Created, o.absent(messages.VM)), unreported(control.Running, o.absent(messages.VM))
	if o.vm != nil {
		created, running = o.vm.Created, o.vm.Running
		s.Warnings = append(s.Warnings, o.vm.Warnings...)
	}

	engine := unreported(control.ContainerEngineReady, o.absent(messages.Engine))
	if o.engine != nil {
		engine = o.engine.Ready
		s.Warnings = append(s.Warnings, o.engine.Warnings...)
	}
	if o.sleeping() && o.engine != nil {
		engine = own(engine.Type, messages.Yes(control.ReasonSleeping), engine.ObservedGeneration)
	}
	// The engine's own word is not enough while clients cannot reach it.
	if engine.Status == control.True && !o.up[messages.DockerProxy] {
		engine = own(engine.Type, messages.No(messages.ReasonRecovering, "the Docker socket is not being served"), engine.ObservedGeneration)
	} else if engine.Status == control.True && (o.guest() == nil && !o.sleeping() || running.Reason == messages.ReasonHostDiskFull) {
		engine = own(engine.Type, messages.No(messages.ReasonWaitingForVM, "waiting for the VM"), engine.ObservedGeneration)
	} else if before := previous.Condition(engine.Type); before.LastTransitionTime.After(engine.LastTransitionTime) {
		engine = own(engine.Type, messages.Finding{Status: engine.Status, Reason: engine.Reason, Message: engine.Message}, engine.ObservedGeneration)
	}

	finding, actedOn := o.kubernetesFinding(previous.Condition(control.KubernetesReady).ObservedGeneration)
	kubernetes := own(control.KubernetesReady, finding, actedOn)
	s.Conditions = []control.Condition{created, running, engine, kubernetes, own(control.Settled, o.settled(running, engine, kubernetes), generation)}
	o.addServices(&s)
	s.Warnings = append(s.Warnings, o.processes.Warnings...)
	return messages.WithSettingsError(s, o.desired.Problem)
}

func (o *observed) addServices(s *control.Status) {
	if o.ports != nil {
		s.Forwards, s.Warnings = append(s.Forwards, o.ports.Forwards...), append(s.Warnings, o.ports.Warnings...)
	}
	if k := o.kubernetes.status; k != nil {
		s.Forwards, s.Warnings = append(s.Forwards, k.Forwards...), append(s.Warnings, k.Warnings...)
	}
	if o.guest() == nil {
		return
	}
	for _, share := range o.vm.Shares {
		s.Shares = append(s.Shares, control.Share(share))
	}
	s.Disk, s.Warnings = o.upkeep.Disk, append(append(s.Warnings, o.fileEvents.Warnings...), o.upkeep.Warnings...)
	for _, name := range []string{messages.FileEvents, messages.Upkeep} {
		if message := o.parkedMessage(name); message != "" {
			s.Warnings = append(s.Warnings, message)
		}
	}
}

func (o *observed) settled(running, engine, kubernetes control.Condition) messages.Finding {
	progressing := func(stage string) messages.Finding { return messages.No(control.ReasonProgressing, stage) }
	switch failure := o.failure(); {
	case failure != "":
		return messages.No(control.ReasonFailed, failure)
	case !o.vmCurrent():
		return progressing(o.processes.Stage)
	case o.desired.Running && running.Status != control.True, !o.desired.Running && running.Reason != messages.ReasonStopped:
		return progressing(running.Message)
	case o.desired.DeleteAt != 0:
		return progressing("deleting the VM")
	case !o.desired.Running && o.parked[messages.Engine] != nil:
	case !o.engineCurrent():
		return progressing("")
	case o.desired.Running && engine.Status != control.True:
		return progressing(engine.Message)
	}
	if o.parked[messages.Ports] == nil && !o.sleeping() && !o.portsCurrent() {
		return progressing("")
	}
	if hindrance, hindered := o.kubernetesHindrance(kubernetes); hindered {
		return hindrance
	}
	if o.processes.Failure == "" && (!o.processesCurrent() || o.processes.Stage != "") {
		return progressing(o.processes.Stage)
	}
	return messages.Yes(messages.ReasonSettled)
}
