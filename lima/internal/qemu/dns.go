package qemu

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

func (m machine) ServeDNS(ctx context.Context) error {
	// The guest of an older rd uses QEMU's relay.
	if !m.Plan.Hardware.Outbound || !m.hasControlPort() {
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

func (m machine) sendDNSPort(ctx context.Context, port uint16) error {
	for refusals, ok := 0, true; ok; ok = sleep(ctx, time.Second) {
		err := m.request(ctx, requestSetDNSPort, fmt.Sprint(port))
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[refusal](err); refused {
			if refusals++; refusals == maxDNSRefusals {
				return fmt.Errorf("the guest refuses the port of the DNS relay: %w", err)
			}
		}
	}
	return nil
}
