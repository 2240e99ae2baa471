// Package failedunits is the actor that warns of failed systemd units in the guest.
//
// It owns nothing. It receives a ServiceSpec and reports warnings. A crash of it hides them for a moment.
package failedunits

import (
	"context"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec("failed-units", actor.Job(messages.ServiceSpec.SameGuest, run))
}

// run is called afresh whenever the connection to the guest changes. An error crashes the actor.
func run(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
	if spec.Guest == nil {
		return nil
	}
	for {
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
			return nil
		}
	}
}
