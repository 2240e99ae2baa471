package messages

import (
	"fmt"
	"time"

	"example.com/rd/config"
	"example.com/rd/messages/control"
)

// The reasons that actors give, beside control's own.
const (
	ReasonCreated         control.Reason = "Created"
	ReasonNotCreated      control.Reason = "NotCreated"
	ReasonDeleting        control.Reason = "Deleting"
	ReasonStarting        control.Reason = "Starting"
	ReasonColdBoot        control.Reason = "ColdBoot"
	ReasonStarted         control.Reason = "Started"
	ReasonStopping        control.Reason = "Stopping"
	ReasonStopped         control.Reason = "Stopped"
	ReasonRecovering      control.Reason = "Recovering"
	ReasonHostDiskFull    control.Reason = "HostDiskFull"
	ReasonReady           control.Reason = "Ready"
	ReasonWaitingForVM    control.Reason = "WaitingForVM"
	ReasonNotAnswering    control.Reason = "NotAnswering"
	ReasonDataDiskDamaged control.Reason = "DataDiskDamaged"
	ReasonInvalidSettings control.Reason = "InvalidSettings"
	ReasonDisabled        control.Reason = "Disabled"
	ReasonSettled         control.Reason = "Settled"
	ReasonDaemonStopped   control.Reason = "DaemonStopped"
)

// Finding is a condition without its type, time and generation.
type Finding struct {
	Status  control.ConditionStatus
	Reason  control.Reason
	Message string
}

// Yes is a true finding.
func Yes(reason control.Reason) Finding { return Finding{Status: control.True, Reason: reason} }

// No is a false finding.
func No(reason control.Reason, message string) Finding {
	return Finding{Status: control.False, Reason: reason, Message: message}
}

// Unsure is an unknown finding.
func Unsure(reason control.Reason, message string) Finding {
	return Finding{Status: control.Unknown, Reason: reason, Message: message}
}

// After makes the condition that follows previous. Its time moves only with its status.
func (f Finding) After(previous control.Condition, generation int64, now time.Time) control.Condition {
	next := control.Condition{
		Type: previous.Type, Status: f.Status, Reason: f.Reason, Message: f.Message,
		LastTransitionTime: previous.LastTransitionTime, ObservedGeneration: generation,
	}
	if f.Status != previous.Status || next.LastTransitionTime.IsZero() {
		next.LastTransitionTime = now.UTC()
	}
	return next
}

// Parked describes, for the user, the failure of an actor that its supervisor has given up on.
func Parked(actor string, cause error) string {
	return fmt.Sprintf("%s has failed: %v. `rd start` tries again.", actor, cause)
}

// SettingsWarning tells the user why rd.toml is not in force.
func SettingsWarning(problem *config.Error) string {
	return fmt.Sprintf("%v (the last good settings stay in force)", problem)
}

// NewStatus returns a status with no conditions yet. None of its other lists is nil.
func NewStatus(generation int64, running bool) control.Status {
	status := control.Status{
		Generation: generation, Desired: control.DesiredStopped,
		Warnings: []string{}, Forwards: []control.Forward{}, Shares: []control.Share{},
	}
	if running {
		status.Desired = control.DesiredRunning
	}
	return status
}

// WithSettingsError adds to a status why rd.toml is not in force, if there is a problem.
func WithSettingsError(status control.Status, problem *config.Error) control.Status {
	if problem != nil {
		status.SettingsError = ToSettingsError(problem)
		status.Warnings = append(status.Warnings, SettingsWarning(problem))
	}
	return status
}

// ToSettingsError gives a problem the form that it has in JSON.
func ToSettingsError(problem *config.Error) *control.SettingsError {
	return &control.SettingsError{File: problem.File, Line: problem.Line, Column: problem.Column, Cause: problem.Cause}
}

// ConditionTypes lists the conditions of a status, in order.
func ConditionTypes() []control.ConditionType {
	return []control.ConditionType{control.Created, control.Running, control.ContainerEngineReady, control.KubernetesReady, control.Settled}
}
