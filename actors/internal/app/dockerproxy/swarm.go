package dockerproxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"example.com/rd/messages"
)

var swarmPath = regexp.MustCompile(`^(?:/v[0-9.]+)?/swarm/(?:init|join)$`)

// allowSwarm has the engine accept a swarm until the request ends.
func (h *handler) allowSwarm(request context.Context) error {
	// The engine must be up first, as it reads its settings again only then.
	stream, err := h.dial(request)
	if err != nil {
		return err
	}
	stream.Close()

	ctx, cancel := context.WithCancel(request)
	context.AfterFunc(request, cancel)
	defer time.AfterFunc(holdLimit, cancel).Stop()
	spec, err := h.spec.Await(ctx, func(spec messages.ProxySpec) bool { return spec.Swarm != nil || spec.Refusal != "" })
	if err == nil && spec.Refusal != "" {
		err = errors.New(spec.Refusal)
	}
	if err == nil {
		err = spec.Swarm.AllowSwarm(ctx)
	}
	if err != nil {
		return refusal{fmt.Errorf("cannot turn live-restore off, which a swarm needs: %w", err), http.StatusServiceUnavailable}
	}
	return nil
}
