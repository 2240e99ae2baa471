package upkeep

import (
	"context"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// This file is the example in docs/contributing.md, which has all that follows this line.

// FailedUnitsSpec describes an actor that warns of failed systemd units in the guest.
func FailedUnitsSpec() supervisor.Spec {
	return actor.Spec("failed-units", actor.Job(messages.ServiceSpec.SameGuest, watchUnits))
}

// watchUnits runs once for each connection to the guest. An error crashes the actor.
func watchUnits(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
	for spec.Guest != nil {
		output, err := spec.Guest.Run(ctx, "systemctl", "--failed", "--plain", "--no-legend")
		if err != nil {
			return err
		}
		var status messages.Status
		for line := range strings.Lines(output) {
			unit, _, _ := strings.Cut(line, " ")
			status.Warnings = append(status.Warnings, unit+" has failed in the guest")
		}
		actor.Report(self, status)
		if !actor.Sleep(ctx, time.Minute) {
			break
		}
	}
	return nil
}
