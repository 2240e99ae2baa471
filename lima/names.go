package lima

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/rd/lima/internal/resolver"
)

// ServeNames answers the DNS questions of a guest that is up, until ctx ends. It returns once the guest knows where to ask.
func (m Machine) ServeNames(ctx context.Context) error {
	if !m.plan.Hardware.Outbound {
		return nil
	}
	port, err := resolver.OfHost.Relay(ctx)
	if err != nil {
		return err
	}
	for {
		// The guest of an older rd asks QEMU's relay.
		if err := m.askBriefly(ctx, askToResolveAt, fmt.Sprint(port)); err == nil || errors.Is(err, errOlderRD) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}
