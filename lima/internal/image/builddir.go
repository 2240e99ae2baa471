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

// buildDir is the folder where an image is made. Using it needs the cache's lock.
type buildDir struct {
	dir   string
	stage func(string)
}

func (b buildDir) output() string { return filepath.Join(b.dir, "image") }

func (b buildDir) workerRecord() string { return filepath.Join(b.dir, "builder.json") }

// clear removes the folder, once nothing can write to it.
func (b buildDir) clear() error {
	if err := procrecord.Kill[process.Identity](b.workerRecord()); err != nil {
		return err
	}
	return os.RemoveAll(b.dir)
}

// job is a program that makes an image. It must end when its standard input does, which happens when rd dies.
type job struct {
	title, needs string
	args, env    []string
	// startTimeout is how long it may be silent before its first stage, and stepTimeout after that. Zero is no limit.
	startTimeout, stepTimeout time.Duration
	// collect, if set, gathers its results.
	collect func() error
}

var errNeverStarted = errors.New("it never began its work")

func (b buildDir) run(ctx context.Context, j job) error {
	stdin, keepOpen, err := os.Pipe()
	if err != nil {
		return err
	}
	defer keepOpen.Close()
	defer stdin.Close()

	b.stage(j.title)
	var silence silenceTimer
	output := &process.Tail{Keep: 15, OnLine: func(line string) {
		silence.seconds.Store(0)
		if name, ok := strings.CutPrefix(line, "stage: "); ok {
			silence.started.Store(true)
			b.stage(j.title + ": " + name)
		}
	}}
	worker, err := process.Start(process.Command{
		Args: j.args, Dir: b.dir, Env: append(os.Environ(), j.env...), Stdin: stdin, Output: output, Record: procrecord.Writer[process.Identity](b.workerRecord()),
	})
	if err != nil {
		return err
	}
	stall := silence.watch(ctx, worker, j)
	if err := errors.Join(worker.Kill(), context.Cause(ctx)); err != nil {
		return err
	}
	cause := cmp.Or(stall, worker.Err())
	switch {
	case !silence.started.Load():
		cause = fmt.Errorf("%w: %w", errNeverStarted, cmp.Or(cause, errors.New("it ended")))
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

// silenceTimer measures how long a job has printed nothing. It counts ticks, so that a suspended host does not use up a limit.
type silenceTimer struct {
	started atomic.Bool
	seconds atomic.Int64
}

// watch returns when the worker or ctx has ended, or with an error when it has been silent for too long.
func (s *silenceTimer) watch(ctx context.Context, worker *process.Process, j job) error {
	for {
		select {
		case <-worker.Exited():
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		limit := j.startTimeout
		if s.started.Load() {
			limit = j.stepTimeout
		}
		if limit != 0 && time.Duration(s.seconds.Add(1))*time.Second > limit {
			return fmt.Errorf("it was silent for %s", config.FormatDuration(limit))
		}
	}
}
