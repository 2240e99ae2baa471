// Package clock is the actor that keeps the guest's clock in step with the host's.
//
// It receives a ServiceSpec and reports nothing. A crash of it delays a correction.
package clock

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	interval = 3 * time.Second
	// tolerance is how wrong the clock may be. Each step of it can upset a program, so small ones are left out.
	tolerance = time.Second / 2
)

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.Clock, actor.Job(messages.ServiceSpec.SameGuest, run))
}

func run(ctx context.Context, _ *supervisor.Self, spec messages.ServiceSpec) error {
	return guestscript.Run(ctx, spec.Guest, "upkeep", func(ctx context.Context, pipes io.ReadWriter) error {
		ask := guestscript.Asker(pipes)
		for {
			if err := adjust(ask); err != nil || !actor.Sleep(ctx, interval) {
				return err
			}
		}
	})
}

func adjust(ask func(request string) (string, error)) error {
	// Rounding drops the monotonic reading, which stands still while the host is suspended.
	asked := time.Now().Round(0)
	answer, err := ask("time")
	if err != nil {
		return err
	}
	micros, err := strconv.ParseInt(answer, 10, 64)
	if err != nil {
		return fmt.Errorf("it gave the time as %.40q", answer)
	}
	if by := correction(asked, time.UnixMicro(micros), time.Now().Round(0)); by != 0 {
		_, err = ask(fmt.Sprint("shift ", by.Microseconds()))
	}
	return err
}

// correction returns the smallest offset that is certain, given that the guest read its clock at some moment between the question and the answer.
func correction(asked, guestTime, answered time.Time) time.Duration {
	switch {
	case guestTime.Before(asked.Add(-tolerance)):
		return asked.Sub(guestTime)
	case guestTime.After(answered.Add(tolerance)):
		return answered.Sub(guestTime)
	}
	return 0
}
