package kubernetes

import (
	"context"
	_ "embed"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// furniture has the path of each object in a comment on its first line.
//
//go:embed furniture.yaml
var furniture string

// furnish adds the objects that are missing, and reports whether all are there.
func furnish(ctx context.Context, a api) bool {
	for object := range strings.SplitSeq(furniture, "---\n") {
		path, _, _ := strings.Cut(strings.TrimPrefix(object, "# "), "\n")
		err := a.do(ctx, request{method: http.MethodGet, path: path})
		if errors.Is(err, errNotFound) {
			err = a.apply(ctx, path, object)
		}
		if err != nil {
			return false
		}
	}
	return true
}

func dnsAnswers(ctx context.Context, a api) bool {
	type endpoint struct{ Conditions struct{ Ready bool } }
	type slice struct{ Endpoints []endpoint }
	all, _ := list[slice](ctx, a, "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices?labelSelector=kubernetes.io/service-name=kube-dns")
	return slices.ContainsFunc(all, func(s slice) bool {
		return slices.ContainsFunc(s.Endpoints, func(e endpoint) bool { return e.Conditions.Ready })
	})
}
