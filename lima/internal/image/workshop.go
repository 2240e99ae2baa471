package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/procrecord"
	"example.com/rd/supervisor/process"
)

// workshop is the folder where an image is made. Using it needs the cache's lock.
type workshop struct {
	dir   string
	stage func(string)
}

func (w workshop) product() string { return filepath.Join(w.dir, "image") }

func (w workshop) workerRecord() string { return filepath.Join(w.dir, "builder.json") }

// clear removes the folder, once nothing can write to it.
func (w workshop) clear() error {
	if err := procrecord.Kill[process.Identity](w.workerRecord()); err != nil {
		return err
	}
	return os.RemoveAll(w.dir)
}

// job is a program that makes an image. It must end when its standard input does, which is at our death.
type job struct {
	title, needs string
	args, env    []string
	// toBegin is how long it may be silent before its first stage, and toGoOn after that. Zero is no limit.
	toBegin, toGoOn time.Duration
	// collect, if set, takes its results.
	collect func() error
}

var errNeverBegan = errors.New("it never began its work")

func (w workshop) run(ctx context.Context, j job) error {
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer held.Close()
	defer lifeline.Close()

	w.stage(j.title)
	var pulse pulse
	output := &process.Tail{Keep: 15, OnLine: func(line string) {
		pulse.silentSeconds.Store(0)
		if name, ok := strings.CutPrefix(line, "stage: "); ok {
			pulse.begun.Store(true)
			w.stage(j.title + ": " + name)
		}
	}}
	worker, err := process.Start(process.Command{
		Args: j.args, Dir: w.dir, Env: append(os.Environ(), j.env...), Stdin: lifeline, Output: output, Record: procrecord.Writer[process.Identity](w.workerRecord()),
	})
	if err != nil {
		return err
	}
	stall := pulse.watch(ctx, worker, j)
	if err := errors.Join(worker.Kill(), context.Cause(ctx)); err != nil {
		return err
	}
	cause := cmp.Or(stall, worker.Err())
	switch {
	case !pulse.begun.Load():
		cause = fmt.Errorf("%w: %w", errNeverBegan, cmp.Or(cause, errors.New("it ended")))
	case cause == nil && j.collect != nil:
		cause = j.collect()
	}
	if cause == nil {
		return nil
	}
	err = fmt.Errorf("%s failed (%w); it needs %s", j.title, cause, j.needs)
	if last := output.String(); last != "" {
		err = fmt.Errorf("%w. Its last lines:\n%s", err, last)
	}
	return err
}

// pulse counts ticks and not the clock, so that a suspended host does not use up a limit.
type pulse struct {
	begun         atomic.Bool
	silentSeconds atomic.Int64
}

// watch returns when the worker or ctx has ended, or else with the limit that it has passed.
func (p *pulse) watch(ctx context.Context, worker *process.Process, j job) error {
	for {
		select {
		case <-worker.Exited():
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		limit := j.toBegin
		if p.begun.Load() {
			limit = j.toGoOn
		}
		if limit != 0 && time.Duration(p.silentSeconds.Add(1))*time.Second > limit {
			return fmt.Errorf("it was silent for %s", config.FormatDuration(limit))
		}
	}
}
