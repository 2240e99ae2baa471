// Package upkeep is the actor that keeps the guest's clock right, and watches the room on its data disk.
//
// It receives a ServiceSpec and reports an UpkeepStatus. A crash of it costs nothing.
package upkeep

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/docker/go-units"

	"example.com/rd/actors/internal/lib/helper"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

const (
	interval = 3 * time.Second
	// diskEvery is in intervals. A look at the disk starts processes in the guest, and one at the clock does not.
	diskEvery = 5
	// tolerance is how wrong the clock may be. Each step of it can upset a program, so small ones are left out.
	tolerance = time.Second / 2
	// nearlyFull is in percent.
	nearlyFull = 90
)

// Upkeep is the actor's worker.
type Upkeep struct {
	self *supervisor.Self
	spec latest.Value[messages.ServiceSpec]
}

// Start implements supervisor.Worker.
func (u *Upkeep) Start(_ context.Context, self *supervisor.Self) error {
	u.self = self
	self.Go(func(ctx context.Context) error {
		u.spec.Follow(ctx, messages.ServiceSpec.SameGuest, func(ctx context.Context, spec messages.ServiceSpec) {
			self.SendParent(messages.UpkeepStatus{})
			helper.Keep(ctx, spec.Guest, "upkeep", u.tend)
		})
		return nil
	})
	return nil
}

// Receive implements supervisor.Worker.
func (u *Upkeep) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ServiceSpec); ok {
		u.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Upkeep) Stop(context.Context, supervisor.StopReason) error { return nil }

func (u *Upkeep) tend(ctx context.Context, pipes io.ReadWriter) {
	answers := bufio.NewScanner(pipes)
	ask := func(request string) bool {
		_, err := fmt.Fprintln(pipes, request)
		return err == nil && answers.Scan()
	}
	var reported control.Disk
	for turn := 0; ; turn++ {
		if turn%diskEvery == 0 && ask("disk") {
			var disk control.Disk
			if _, err := fmt.Sscan(answers.Text(), &disk.SizeBytes, &disk.FreeBytes); err == nil && disk != reported {
				reported = disk
				u.self.SendParent(messages.UpkeepStatus{Disk: &disk, Warnings: diskWarnings(disk)})
			}
		}

		// Without its monotonic reading, which stands still while the host is suspended.
		asked := time.Now().Round(0)
		if !ask("time") {
			return
		}
		if micros, err := strconv.ParseInt(answers.Text(), 10, 64); err == nil {
			if by := correction(asked, time.UnixMicro(micros), time.Now().Round(0)); by != 0 {
				ask(fmt.Sprint("shift ", by.Microseconds()))
			}
		}
		if !helper.Sleep(ctx, interval) {
			return
		}
	}
}

// correction is only as much as is certain: the guest read its clock at some moment between the question and the answer.
func correction(asked, guests, answered time.Time) time.Duration {
	switch {
	case guests.Before(asked.Add(-tolerance)):
		return asked.Sub(guests)
	case guests.After(answered.Add(tolerance)):
		return answered.Sub(guests)
	}
	return 0
}

func diskWarnings(disk control.Disk) []string {
	if disk.FreeBytes > disk.SizeBytes/100*(100-nearlyFull) {
		return nil
	}
	return []string{fmt.Sprintf("the data disk is nearly full, with %s free; run `docker system prune`, or raise vm.disk", units.BytesSize(float64(disk.FreeBytes)))}
}
