package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/rd/actors"
	"example.com/rd/actors/heart"
	"example.com/rd/config/paths"
	"example.com/rd/messages/control"
)

const (
	pollInterval = 25 * time.Millisecond
	// reportTimeout is how long a command that only reports waits for a daemon that is there.
	reportTimeout = 15 * time.Second
)

// instance is how a command reaches the instance that it is about.
type instance struct {
	paths   paths.Paths
	daemon  *control.Client
	offline actors.Offline
}

func locate(cmd *cobra.Command) (*instance, error) {
	name := cmd.Root().PersistentFlags().Lookup("instance")
	if name.Changed && name.Value.String() == "" {
		// Likely a script's unset variable, which must not come to mean the default instance.
		return nil, fmt.Errorf("--instance is empty: %w", paths.ErrInstanceName)
	}
	paths, err := paths.Locate(name.Value.String(), os.Getenv)
	if err != nil {
		return nil, err
	}
	return open(paths)
}

func open(paths paths.Paths) (*instance, error) {
	if err := paths.CheckShort(); err != nil {
		return nil, err
	}
	return &instance{paths: paths, daemon: control.NewClient(paths.ControlSocket()), offline: actors.NewOffline(paths)}, nil
}

// onInstance adapts the body of a command for cobra.
func onInstance(body func(cmd *cobra.Command, in *instance, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		in, err := locate(cmd)
		if err != nil {
			return err
		}
		return body(cmd, in, args)
	}
}

var errNoDaemon = errors.New("the daemon is not running; `rd start` starts it")

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ask calls the daemon, and waits for one that is starting or restarting. With none it returns errNoDaemon.
func ask[T any](ctx context.Context, in *instance, call func(context.Context) (T, error)) (T, error) {
	for {
		result, err := call(ctx)
		switch unreachable := errors.Is(err, control.ErrUnreachable); {
		case errors.Is(err, fs.ErrPermission):
			return result, fmt.Errorf("%s belongs to another user: %w", in.paths.ControlSocket(), fs.ErrPermission)
		case unreachable && !heart.Held(in.paths):
			return result, errNoDaemon
		case !unreachable && !refusedAs(err, control.CodeUnavailable):
			return result, err
		}
		if err := pause(ctx, pollInterval); err != nil {
			return result, err
		}
	}
}

// look is ask for a command that only reports.
func look[T any](ctx context.Context, in *instance, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, reportTimeout,
		timeoutError{fmt.Errorf("the daemon did not answer within %v; see `rd logs daemon`", reportTimeout)})
	defer cancel()
	return ask(ctx, in, call)
}

// askOr is ask, but with no daemon it takes the daemon's lock and calls instead,
// which must release it. That reports whether to ask again.
func askOr[T any](ctx context.Context, in *instance, call func(context.Context) (T, error), instead func(*heart.Lock) (again bool, err error)) (T, error) {
	for {
		result, err := ask(ctx, in, call)
		if !errors.Is(err, errNoDaemon) {
			return result, err
		}
		lock, err := heart.TryLock(in.paths)
		if errors.Is(err, heart.ErrLocked) {
			continue
		} else if err != nil {
			return result, err
		}
		if again, err := instead(lock); err != nil || !again {
			return result, err
		}
	}
}

// askStarting is ask, but starts the daemon if there is none.
func askStarting[T any](ctx context.Context, in *instance, call func(context.Context) (T, error)) (T, error) {
	// More than one attempt, as someone may stop the daemon just then.
	attempts := 5
	return askOr(ctx, in, call, func(lock *heart.Lock) (bool, error) {
		if attempts--; attempts < 0 {
			lock.Release()
			return false, errors.New("the daemon does not stay up; see `rd logs daemon`")
		}
		return true, heart.Spawn(in.paths, lock)
	})
}

// status is the daemon's, or else the disk's.
func (in *instance) status(ctx context.Context) (control.Status, error) {
	status, err := look(ctx, in, in.daemon.Status)
	if errors.Is(err, errNoDaemon) {
		return in.offline.Status()
	}
	return status, err
}

// exists reports whether rd has ever run for the instance, short of its logs.
func (in *instance) exists() bool {
	_, dataErr := os.Lstat(in.paths.Data)
	_, limaErr := os.Lstat(in.paths.LimaInstance())
	return !errors.Is(dataErr, fs.ErrNotExist) || !errors.Is(limaErr, fs.ErrNotExist)
}

// acting adapts a call that has no result.
func acting(call func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) }
}
