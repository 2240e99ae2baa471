package dockerproxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// closeLimit is how long the answer to a stop waits for the ports to close. They do so in any case.
const closeLimit = 30 * time.Second

var (
	startPath   = regexp.MustCompile(`^(?:/v[0-9.]+)?/containers/(.+)/(?:start|restart)$`)
	stopRequest = regexp.MustCompile(`^(?:POST (?:/v[0-9.]+)?/containers/(.+)/(?:stop|kill)|DELETE (?:/v[0-9.]+)?/containers/.+)$`)
)

// successHook runs after the engine has carried out a request, and before the client gets the answer.
type successHook func(context.Context) error

type successHookKey struct{}

func runSuccessHook(response *http.Response) error {
	ctx := response.Request.Context()
	if do, due := ctx.Value(successHookKey{}).(successHook); due && do != nil && response.StatusCode < http.StatusBadRequest {
		return do(ctx)
	}
	return nil
}

// prepare checks a request that concerns the host's ports or folders, and may rewrite it.
func (h *handler) prepare(r *http.Request) (successHook, error) {
	if found := stopRequest.FindStringSubmatch(r.Method + " " + r.URL.Path); found != nil {
		return func(ctx context.Context) error { return h.closePorts(ctx, found[1]) }, nil
	}
	if r.Method != http.MethodPost {
		return nil, nil
	}
	if found := startPath.FindStringSubmatch(r.URL.Path); found != nil {
		return h.checkStart(r.Context(), found[1])
	}
	if swarmPath.MatchString(r.URL.Path) {
		return nil, h.allowSwarm(r.Context())
	}
	return nil, h.mapBinds(r)
}

// closePorts waits for a container's ports to close. It takes the name of one that was stopped, or "" for one that was removed.
func (h *handler) closePorts(ctx context.Context, stopped string) error {
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	if stopped != "" {
		// dockerd answers a stop before its list shows the change, but an inspection waits for that.
		_, _ = h.docker.Inspect(ctx, stopped)
	}
	if spec, _ := h.spec.Get(); spec.Publisher != nil {
		_ = spec.Publisher.Publish(ctx, "") // The container has stopped either way.
	}
	return nil
}

// checkStart refuses to start a container whose binds or ports are known not to work. Its hook opens the ports.
func (h *handler) checkStart(ctx context.Context, name string) (successHook, error) {
	container, err := h.docker.Inspect(ctx, name)
	if _, own := errors.AsType[refusal](err); own {
		return nil, err
	} else if err != nil {
		return nil, nil //nolint:nilerr // The engine gives the client a better error.
	}
	c := container.HostConfig
	publishes := c.NetworkMode != network.NetworkHost && (c.PublishAllPorts || len(c.PortBindings) > 0)
	err = h.checkBinds(ctx, container)
	if err == nil && publishes {
		fixed, random := hostPorts(container)
		err = h.withPublisher(ctx, func(p messages.Publisher) error {
			if p.AvoidTaken(ctx, random); container.State.Running {
				return nil // A restart keeps its fixed ports.
			}
			return p.CheckAvailable(fixed)
		})
	}
	if err != nil {
		// After a start that fails, a client with --rm waits for the removal.
		if c.AutoRemove && !container.State.Running {
			_, _ = h.docker.ContainerRemove(ctx, container.ID, client.ContainerRemoveOptions{RemoveVolumes: true}) // The refusal matters more.
		}
		return nil, refusal{err, http.StatusInternalServerError}
	}
	if !publishes {
		return nil, nil
	}
	return func(ctx context.Context) error {
		err := h.withPublisher(ctx, func(p messages.Publisher) error { return p.Publish(ctx, container.ID) })
		if err == nil || ctx.Err() != nil {
			return err
		}
		if !container.State.Running {
			// Unlike a kill, a stop keeps the restart policy from bringing it back.
			_, _ = h.docker.ContainerStop(ctx, container.ID, client.ContainerStopOptions{Timeout: new(0)}) // The refusal matters more.
		}
		return refusal{err, http.StatusInternalServerError}
	}, nil
}

// withPublisher waits for the ports actor, and for its successor if it stops meanwhile.
func (h *handler) withPublisher(ctx context.Context, use func(messages.Publisher) error) error {
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	stopped := func(spec messages.ProxySpec) bool { return spec.Refusal != "" && spec.Guest == nil }
	var gone messages.Publisher
	for {
		spec, err := h.spec.Await(ctx, func(spec messages.ProxySpec) bool {
			return spec.Publisher != nil && spec.Publisher != gone || spec.Unpublished || stopped(spec)
		})
		if err != nil || spec.Unpublished || stopped(spec) {
			return cmp.Or(err, errors.New(cmp.Or(spec.Refusal, "no port can be published; see `rd status`")))
		}
		if err := use(spec.Publisher); !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return err
		}
		gone = spec.Publisher
	}
}

// hostPorts returns the host's ports that a container names, and with the number 0 those that the engine is to choose.
func hostPorts(container dockerapi.Container) (fixed, random []messages.HostPort) {
	if container.HostConfig.PublishAllPorts {
		random = []messages.HostPort{{Protocol: control.TCP}, {Protocol: control.UDP}}
	}
	for inside, bindings := range container.HostConfig.PortBindings {
		for _, binding := range bindings {
			address, _ := netip.ParseAddr(binding.HostIP) // It is not valid if there is none.
			number, err := strconv.ParseUint(cmp.Or(binding.HostPort, "0"), 10, 16)
			switch port := (messages.HostPort{Protocol: control.Protocol(inside.Proto()), Address: address, Port: uint16(number)}); {
			case err != nil, port.Protocol != control.TCP && port.Protocol != control.UDP: // Publish checks the port that is taken from a range.
			case number == 0:
				random = append(random, port)
			default:
				fixed = append(fixed, port)
			}
		}
	}
	return fixed, random
}
