package dockerproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/config/binds"
	"example.com/rd/messages"
)

// maxDefinition is the size of the largest container or volume definition that is read.
const maxDefinition = 8 * config.MiB

var createPath = regexp.MustCompile(`^(/v[0-9.]+)?/(containers|volumes)/create$`)

func (h *handler) bindMapper(ctx context.Context, spec messages.ProxySpec) binds.Mapper {
	return binds.Mapper{Paths: h.paths, Shares: spec.Shares, SSHAgent: spec.SSHAgent, Test: func(question binds.FileTest, path string) bool {
		_, err := spec.Guest.Run(ctx, "sudo", "test", string(question), path)
		_, no := errors.AsType[*messages.ExitError](err)
		return !no // A lost connection shows in the next step.
	}}
}

// mapBinds replaces the host's paths with the guest's in the definition of a new container or volume.
func (h *handler) mapBinds(r *http.Request) error {
	if !createPath.MatchString(r.URL.Path) {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(maxDefinition)+1))
	if err != nil {
		return err
	} else if config.Size(len(body)) > maxDefinition {
		return refusal{fmt.Errorf("the definition is larger than the limit of %s; put large data in a file", maxDefinition), http.StatusRequestEntityTooLarge}
	}
	// The shares are known once the guest is there.
	stream, spec, err := h.dialFor(r.Context())
	if err != nil {
		return err
	}
	stream.Close()
	body, err = rewriteBinds(body, h.bindMapper(r.Context(), spec).Source)
	if err != nil {
		return refusal{err, http.StatusBadRequest}
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return nil
}

// rewriteBinds changes only the paths, and so keeps whatever a newer client has written. The engine refuses what is not JSON.
func rewriteBinds(body []byte, source func(string) (string, error)) ([]byte, error) {
	if !gjson.ValidBytes(body) {
		return body, nil
	}
	type bind struct{ at, path, rest string }
	var binds []bind
	addVolume := func(at string) {
		options := gjson.GetBytes(body, at)
		if flags := strings.Split(options.Get("o").Str, ","); slices.Contains(flags, "bind") || slices.Contains(flags, "rbind") {
			binds = append(binds, bind{at: at + ".device", path: options.Get("device").Str})
		}
	}
	addVolume("DriverOpts")
	for i, each := range gjson.GetBytes(body, "HostConfig.Binds").Array() {
		if path, rest, isBind := strings.Cut(each.Str, ":"); isBind {
			binds = append(binds, bind{fmt.Sprint("HostConfig.Binds.", i), path, ":" + rest})
		}
	}
	for i, each := range gjson.GetBytes(body, "HostConfig.Mounts").Array() {
		if at := fmt.Sprint("HostConfig.Mounts.", i); each.Get("Type").Str == "bind" {
			binds = append(binds, bind{at: at + ".Source", path: each.Get("Source").Str})
		} else {
			addVolume(at + ".VolumeOptions.DriverConfig.Options")
		}
	}
	for _, b := range binds {
		mapped, err := source(b.path)
		if err == nil && mapped != b.path {
			body, err = sjson.SetBytes(body, b.at, mapped+b.rest)
		}
		if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// checkBinds fails if a share that a container binds has been removed, or has gone missing, since the container was created.
func (h *handler) checkBinds(ctx context.Context, container dockerapi.Container) error {
	spec, _ := h.spec.Get()
	mapper := h.bindMapper(ctx, spec)
	for _, each := range container.Mounts {
		if each.Type == mount.TypeBind && spec.Guest != nil && each.Source != config.GuestSSHAgent {
			if _, err := mapper.Source(each.Source); err != nil {
				return err
			}
		}
	}
	return nil
}
