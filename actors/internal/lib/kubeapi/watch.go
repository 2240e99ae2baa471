package kubeapi

import (
	"context"
	"errors"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"example.com/rd/actors/internal/lib/actor"
)

// Follow calls reconcile at first and after each change to the lists at some paths, until ctx ends or something fails.
//
// It waits for an API server that is not ready, which KubernetesReady shows. It also waits for one that
// is ready but gives ErrUnavailable, and passes that to warn. A reconcile that succeeds clears the warning.
func (c Client) Follow(ctx context.Context, reconcile func(context.Context) error, warn func(warnings []string), paths ...string) error {
	for {
		err := c.watch(ctx, paths, func(ctx context.Context) error {
			err := reconcile(ctx)
			if err == nil {
				warn(nil)
			}
			return err
		})
		switch {
		case errors.Is(err, ErrUnavailable) && errors.Is(err, io.EOF), !c.Ready(ctx): // The server ends each watch after a while.
		case errors.Is(err, ErrUnavailable):
			warn([]string{"a Kubernetes controller is waiting, as " + err.Error()})
		default:
			return err
		}
		if !actor.Sleep(ctx, PollInterval) {
			return nil
		}
	}
}

// watch returns when a stream ends or onChange fails.
func (c Client) watch(ctx context.Context, paths []string, onChange func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	changed := make(chan struct{}, 1)
	for _, path := range paths {
		group.Go(func() error {
			return c.stream(ctx, request{method: http.MethodGet, path: path + "?watch=true"}, func(body io.Reader) (err error) {
				// The events are not parsed, as onChange lists everything anew.
				for buffer := make([]byte, 32<<10); err == nil; _, err = body.Read(buffer) {
					select {
					case changed <- struct{}{}:
					default:
					}
				}
				return err
			})
		})
	}
	group.Go(func() (err error) {
		for err == nil {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-changed:
				err = onChange(ctx)
			}
		}
		return err
	})
	return group.Wait()
}
