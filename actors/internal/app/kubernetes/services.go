package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

type service struct {
	Metadata metadata
	Spec     struct {
		Type, ClusterIP, LoadBalancerClass string
		Ports                              []struct {
			Protocol       string
			Port, NodePort uint16
		}
	}
	Status struct {
		LoadBalancer struct{ Ingress []struct{ IP string } }
	}
}

// isBalanced is false of one that names a balancer of its own.
func (s service) isBalanced() bool {
	return s.Spec.Type == "LoadBalancer" && s.Spec.LoadBalancerClass == ""
}

func (s service) ports() (ports []messages.ClusterPort) {
	clusterIP, _ := netip.ParseAddr(s.Spec.ClusterIP)
	for _, p := range s.Spec.Ports {
		protocol := control.Protocol(strings.ToLower(p.Protocol))
		add := func(port uint16, at netip.Addr) {
			if port != 0 && at.Is4() && (protocol == control.TCP || protocol == control.UDP) {
				ports = append(ports, messages.ClusterPort{
					Protocol: protocol, Port: port, Target: netip.AddrPortFrom(at, port),
					Service: s.Metadata.Namespace + "/" + s.Metadata.Name, ServicePort: p.Port,
				})
			}
		}
		add(p.NodePort, netip.MustParseAddr(config.GuestAddress))
		if s.isBalanced() {
			add(p.Port, clusterIP)
		}
	}
	return ports
}

// publishServices asks for the host's ports, and gives each load balancer the host's address.
func (w *watcher) publishServices(ctx context.Context) error {
	services, err := list[service](ctx, w.api, "/api/v1/services")
	if err != nil {
		return err
	}
	var ports []messages.ClusterPort
	for _, s := range services {
		ports = append(ports, s.ports()...)
	}
	w.update(func(status *messages.KubernetesStatus) { status.Ports = ports })

	address := reachable(netip.MustParseAddr(w.spec.BindAddress)).WithZone("").String()
	// With the mode Proxy, kube-proxy leaves the address alone in the guest.
	patch := fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q, "ipMode": "Proxy"}]}}}`, address)
	for _, s := range services {
		if ingress := s.Status.LoadBalancer.Ingress; s.isBalanced() && (len(ingress) != 1 || ingress[0].IP != address) {
			err = errors.Join(err, w.api.do(ctx, request{http.MethodPatch, s.Metadata.path("services") + "/status", "application/merge-patch+json", patch}))
		}
	}
	return err
}
