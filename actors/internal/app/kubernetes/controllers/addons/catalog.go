package addons

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"example.com/rd/actors/internal/lib/kubeapi"
	"example.com/rd/actors/internal/lib/release"
	"example.com/rd/config"
	"example.com/rd/lima/guest/protocol"
)

const (
	classesPath    = "/apis/networking.k8s.io/v1/ingressclasses"
	policiesPath   = "/apis/networking.k8s.io/v1/networkpolicies"
	hashAnnotation = "rd.local/manifest"
)

//go:embed manifests.yaml
var manifestsText string

var manifests = template.Must(template.New("").Parse(manifestsText))

type addon struct {
	name config.Addon
	// program is zero for one that the guest's image has.
	program release.Addon
	// rivalsPath lists the objects that show a counterpart of the user's, if there can be one.
	rivalsPath string
}

var all = []addon{
	{name: config.NetworkPolicyAddon, program: release.NetworkPolicies},
	{name: config.IngressAddon, program: release.Traefik, rivalsPath: classesPath},
	{name: config.MetricsAddon, program: release.MetricsServer, rivalsPath: "/apis/apiregistration.k8s.io/v1/apiservices?fieldSelector=metadata.name=v1beta1.metrics.k8s.io"},
	{name: config.RegistryAddon, rivalsPath: "/api/v1/namespaces/kube-public/configmaps?fieldSelector=metadata.name=local-registry-hosting"},
}

func (a addon) objectName() string { return "rd-" + string(a.name) }

func (a addon) podsPath() string {
	return "/api/v1/namespaces/kube-system/pods?labelSelector=app=" + a.objectName()
}

func (a addon) watched() []string {
	return slices.DeleteFunc([]string{a.podsPath(), a.rivalsPath}, func(path string) bool { return path == "" })
}

// manifest returns the objects in the order of their creation, with the Deployment last, and the hash that this carries.
func (a addon) manifest(found rivals) (objects []kubeapi.Object, hash string) {
	values := struct {
		Name, Program, Path, Hash string
		Rivals                    rivals
		PolicyPort, RegistryPort  int
	}{
		Name: a.objectName(), Program: a.program.Name, Path: protocol.AddonProgram{Name: a.program.Name, Version: a.program.Version}.Path(),
		Rivals: found, PolicyPort: config.GuestPolicyPort, RegistryPort: config.GuestRegistryPort,
	}
	if a.name == config.RegistryAddon {
		values.Program, values.Path = "docker-registry", "/usr/bin/docker-registry"
	}
	render := func() string {
		var text strings.Builder
		_ = manifests.ExecuteTemplate(&text, string(a.name), values) // A test renders each.
		return text.String()
	}
	values.Hash = fmt.Sprintf("%.8x", sha256.Sum256([]byte(render())))
	return kubeapi.Objects(render()), values.Hash
}

// rival is an IngressClass, an APIService or a ConfigMap.
type rival struct {
	Metadata kubeapi.Metadata
	Spec     struct {
		Controller string
		Service    struct{ Name string }
	}
	Data map[string]string
}

// rivals sums up the user's own counterparts of an add-on.
type rivals struct {
	// First is set if one comes before rd's.
	First bool
	// Traefik is set if an Ingress class of the user's names Traefik, which serves all such classes unless it is given one.
	Traefik bool
}

func (a addon) findRivals(ctx context.Context, api kubeapi.Client) (rivals, error) {
	if a.rivalsPath == "" {
		return rivals{}, nil
	}
	found, err := kubeapi.List[rival](ctx, api, a.rivalsPath)
	switch {
	case len(found) == 0:
		return rivals{}, err
	case a.name == config.MetricsAddon:
		return rivals{First: found[0].Spec.Service.Name != a.objectName()}, nil
	case a.name == config.RegistryAddon:
		return rivals{First: !strings.Contains(found[0].Data["localRegistryHosting.v1"], fmt.Sprint("localhost:", config.GuestRegistryPort))}, nil
	}
	return rivals{First: hasOtherDefault(found), Traefik: slices.ContainsFunc(found, func(c rival) bool {
		return c.Metadata.Name != "rd" && c.Spec.Controller == "traefik.io/ingress-controller"
	})}, nil
}

// hasOtherDefault also counts a class that was there before rd's, as its controller may serve the Ingresses that name none.
func hasOtherDefault(classes []rival) bool {
	own := slices.IndexFunc(classes, func(c rival) bool { return c.Metadata.Name == "rd" })
	return slices.ContainsFunc(classes, func(c rival) bool {
		m := c.Metadata
		return m.Name != "rd" && (own < 0 || m.Annotations["ingressclass.kubernetes.io/is-default-class"] == "true" ||
			!m.CreationTimestamp.After(classes[own].Metadata.CreationTimestamp))
	})
}

// health reports whether a pod is ready and, if none is, why waiting may not help.
func health(pods []kubeapi.Pod) (ready bool, failure string) {
	for _, pod := range pods {
		if pod.Ended() || pod.Metadata.DeletionTimestamp != "" {
			continue
		} else if pod.Ready() {
			return true, ""
		}
		for _, c := range pod.Status.ContainerStatuses {
			if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" {
				failure = waiting.Reason + lastWords(c.LastState.Terminated)
			}
		}
	}
	return false, failure
}

func lastWords(end *kubeapi.ContainerState) string {
	if end == nil || end.Message == "" {
		return ""
	}
	text := strings.TrimSpace(end.Message)
	return fmt.Sprintf(" after %.200q", text[strings.LastIndexByte(text, '\n')+1:])
}
