// Package services is the actor that asks for a port on the host for each NodePort and
// LoadBalancer, and gives each load balancer the host's address.
//
// It receives a ClusterSpec and reports a ServicesStatus. While it is down, the ports stay as they were.
package services

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/actors/internal/lib/kubeapi"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor"
)

const servicesPath = "/api/v1/services"

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.ClusterServices, actor.Job(messages.ClusterSpec.SameAPI, run))
}

type service struct {
	Metadata kubeapi.Metadata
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

// isLoadBalancer reports whether rd is the load balancer of the service. One that names a class has another.
func (s service) isLoadBalancer() bool {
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
		if s.isLoadBalancer() {
			add(p.Port, clusterIP)
		}
	}
	return ports
}

func run(ctx context.Context, self *supervisor.Self, spec messages.ClusterSpec) error {
	if spec.Cluster.API == nil {
		return nil
	}
	api := kubeapi.Client{Transport: spec.Cluster.API}
	var status messages.ServicesStatus
	reconcile := func(ctx context.Context) error {
		services, err := kubeapi.List[service](ctx, api, servicesPath)
		if err != nil {
			return err
		}
		status.Ports = []messages.ClusterPort{}
		for _, s := range services {
			status.Ports = append(status.Ports, s.ports()...)
		}
		actor.Report(self, status)
		return setIngress(ctx, api, services, cluster.ClientAddress(netip.MustParseAddr(spec.Network.BindAddress)).WithZone("").String())
	}
	return api.Follow(ctx, reconcile, func(warnings []string) { status.Warnings = warnings; actor.Report(self, status) }, servicesPath)
}

func setIngress(ctx context.Context, api kubeapi.Client, services []service, address string) (err error) {
	// With the mode Proxy, kube-proxy leaves the address alone in the guest.
	patch := fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q, "ipMode": "Proxy"}]}}}`, address)
	for _, s := range services {
		if ingress := s.Status.LoadBalancer.Ingress; s.isLoadBalancer() && (len(ingress) != 1 || ingress[0].IP != address) {
			err = errors.Join(err, api.Patch(ctx, fmt.Sprintf("/api/v1/namespaces/%s/services/%s/status", s.Metadata.Namespace, s.Metadata.Name), patch))
		}
	}
	return kubeapi.ObjectFailure(err)
}
