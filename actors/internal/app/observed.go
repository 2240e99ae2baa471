package app

import (
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

// observed is the desired state, and the latest from each child.
type observed struct {
	desired  Desired
	children actor.Children
	// These are the reports that the app reads more of than the common part. Each is nil while its actor is down.
	vm     *messages.VMStatus
	engine *messages.EngineStatus
	ports  *messages.PortsStatus

	kubernetes kubernetesChild
	processes  messages.ProcessesStatus
	// lastReadyGuest is the latest guest over which the engine has answered.
	lastReadyGuest messages.Guest
	// slept says that the guest has been asleep since then.
	slept      bool
	sentVMSpec *messages.VMSpec
	rebuildAt  int64
}

// observeChild takes in a child's report or lifecycle event.
func (o *observed) observeChild(msg supervisor.Message) {
	switch name := o.children.Observe(msg); name {
	case messages.VM:
		if o.vm = actor.StatusOf[messages.VMStatus](&o.children, name); o.vm == nil {
			o.sentVMSpec = nil
		}
	case messages.Engine:
		if o.engine = actor.StatusOf[messages.EngineStatus](&o.children, name); o.engine != nil && o.engine.Ready.Status == control.True {
			o.lastReadyGuest = o.engine.Guest
		}
	case messages.Ports:
		o.ports = actor.StatusOf[messages.PortsStatus](&o.children, name)
	case messages.Kubernetes:
		o.kubernetes.status = actor.StatusOf[messages.KubernetesStatus](&o.children, name)
		if event, ok := msg.(supervisor.Event); ok && event.Kind == supervisor.Removed {
			o.kubernetes.inTree, o.kubernetes.leaving = false, false
		}
	}
}

// setDesired takes in a new desired state. If that reboots a guest whose engine cannot start, it asks for a new system disk.
// Doing that unasked would end containers that may still be running.
func (o *observed) setDesired(next Desired) {
	if next.RebootedAt != o.desired.RebootedAt && o.engine != nil && o.engine.Ready.Reason == control.ReasonFailed {
		o.rebuildAt = next.RebootedAt
	}
	o.desired = next
}

func (o *observed) deleteConfirmed() bool {
	return o.desired.DeleteAt != 0 && o.vm != nil && o.vm.DeletedAt == o.desired.DeleteAt
}

// waitsForProcesses delays a stop, to keep the engine up for the user's processes until they have ended.
func (o *observed) waitsForProcesses() bool {
	return !o.desired.Running && o.processes.Alive && o.sentVMSpec != nil && o.sentVMSpec.Running
}

// rebootWaits delays a reboot while processes stop that the same edit has changed or removed.
func (o *observed) rebootWaits() bool {
	stopping := o.processes.Alive && (o.processes.Stopping || o.processes.Generation != o.desired.Generation)
	return stopping && o.sentVMSpec != nil && o.sentVMSpec.Running && len(o.sentVMSpec.Settings.ChangedKeys(config.RebootsVM, o.desired.Settings)) > 0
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

func (o *observed) engineBlocked() bool { return o.engineCurrent() && o.engine.Failure != "" }

func (o *observed) parked(name string) bool { return o.children.Parked(name) != "" }
