// Package diskspace is the actor that watches the free space on the guest's data disk.
//
// It receives a ServiceSpec and reports a Status with the disk's size, and a warning
// when the disk is nearly full. A crash of it hides both until the next measurement.
package diskspace

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/docker/go-units"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

const (
	// interval is long, as each measurement starts processes in the guest.
	interval = 15 * time.Second
	// nearlyFull is in percent.
	nearlyFull = 90
	// defaultReserve is ext4's own number of blocks, for every size that vm.disk allows.
	defaultReserve = "4096"
)

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.DiskSpace, actor.Job(messages.ServiceSpec.SameGuest, run))
}

func run(ctx context.Context, self *supervisor.Self, spec messages.ServiceSpec) error {
	return guestscript.Run(ctx, spec.Guest, "upkeep", func(ctx context.Context, pipes io.ReadWriter) error {
		ask := guestscript.Asker(pipes)
		// The engine actor may have lowered the reserve for a start on a full disk, during this run or before it.
		for mayBeLow := true; ; {
			answer, err := ask("disk")
			if err != nil {
				return err
			}
			status := statusFor(answer)
			if full := len(status.Warnings) > 0; full {
				mayBeLow = true
			} else if mayBeLow && status.Disk != nil {
				if err := restoreReserve(ctx, spec.Guest); err != nil {
					return fmt.Errorf("cannot restore the data disk's reserve: %w", err)
				}
				mayBeLow = false
			}
			actor.Report(self, status)
			if !actor.Sleep(ctx, interval) {
				return nil
			}
		}
	})
}

// restoreReserve uses sudo only if it must, as that is slow under emulation.
func restoreReserve(ctx context.Context, guest messages.Guest) error {
	const script = `read -r kept <"$0" && [ "$kept" = "$1" ] || echo "$1" | sudo tee "$0"`
	_, err := guest.Run(ctx, "sh", "-c", script, config.GuestDiskReserve, defaultReserve)
	return err
}

// statusFor reads the script's answer. That has no sizes while the disk is not mounted, which the engine reports.
func statusFor(answer string) (status messages.Status) {
	var disk control.Disk
	if _, err := fmt.Sscan(answer, &disk.SizeBytes, &disk.FreeBytes); err != nil {
		return status
	}
	status.Disk = &disk
	if disk.FreeBytes <= disk.SizeBytes/100*(100-nearlyFull) {
		status.Warnings = []string{fmt.Sprintf("the data disk is nearly full, with %s free; run `docker system prune`, or raise vm.disk", units.BytesSize(float64(disk.FreeBytes)))}
	}
	return status
}
