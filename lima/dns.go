package lima

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/rd/lima/internal/resolver"
)

// maxDNSRefusals is how often the guest may refuse the relay's port before that counts as a failure.
const maxDNSRefusals = 5

// ServeDNS relays the DNS queries of a guest that is up, and returns nil when ctx ends. It fails if the
// relay does, or if the guest keeps refusing the relay's port. It waits for a guest that is busy, paused or being saved.
func (m Machine) ServeDNS(ctx context.Context) error {
	// The guest of an older rd uses QEMU's relay.
	if !m.plan.Hardware.Outbound || m.platform == (platform{}) {
		<-ctx.Done()
		return nil
	}
	relay, err := resolver.Host.Listen(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return relay.Serve(ctx) })
	group.Go(func() error { return m.sendDNSPort(ctx, relay.Port()) })
	return group.Wait()
}

func (m Machine) sendDNSPort(ctx context.Context, port uint16) error {
	for refusals := 0; ; {
		err := m.askBriefly(ctx, askToResolveAt, fmt.Sprint(port))
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[refusal](err); refused {
			if refusals++; refusals == maxDNSRefusals {
				return fmt.Errorf("the guest refuses the port of the DNS relay: %w", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}
