package ports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

var guestAddress = netip.MustParseAddr(config.GuestAddress)

// route is a port that should be open on the host, and where it leads.
type route struct {
	protocol control.Protocol
	// host has no valid address where network.bindAddress applies.
	host   netip.AddrPort
	target netip.AddrPort
	// The rest is for people.
	containerID, container, service string
	serverPort                      uint16
}

// bindings holds the host addresses that each port of a container names, as they were written.
type bindings map[string][]string

// namedAddresses remembers bindings by container, as they never change. A list of containers
// lacks them: it shows 0.0.0.0 whether that was asked for or no address was.
type namedAddresses struct {
	known map[string]bindings
}

func (n *namedAddresses) routes(ctx context.Context, docker dockerapi.Client) (routes []route, err error) {
	running, err := docker.Running(ctx)
	if err != nil {
		return nil, err
	}
	known := map[string]bindings{}
	for _, c := range running {
		named, found := n.known[c.ID]
		if !found && publishes(c) {
			inspected, err := docker.Inspect(ctx, c.ID)
			if errors.Is(err, dockerapi.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			named, found = bindingsOf(inspected), true
		}
		if found {
			known[c.ID], routes = named, append(routes, containerRoutes(c, named)...)
		}
	}
	n.known = known
	return routes, nil
}

func publishes(c dockerapi.Summary) bool {
	for _, port := range c.Ports {
		if port.PublicPort != 0 {
			return true
		}
	}
	return false
}

func bindingsOf(c dockerapi.Container) bindings {
	named := bindings{}
	for port, asked := range c.HostConfig.PortBindings {
		if !strings.Contains(port, "/") {
			port += "/tcp"
		}
		for _, each := range asked {
			named[port] = append(named[port], each.HostIP+" "+each.HostPort)
		}
	}
	return named
}

// names reports whether an address was asked for by name for one published port.
func (b bindings) names(port string, address netip.Addr, public uint16) bool {
	return slices.ContainsFunc(b[port], func(binding string) bool {
		ip, hostPort, _ := strings.Cut(binding, " ")
		asked, _ := netip.ParseAddr(ip)
		fixed, _ := strconv.ParseUint(hostPort, 10, 16) // 0 for a range, or for any
		return asked == address && (fixed == 0 || fixed == uint64(public))
	})
}

func containerRoutes(c dockerapi.Summary, named bindings) (routes []route) {
	for _, port := range c.Ports {
		address, err := netip.ParseAddr(port.IP)
		if err != nil || port.PublicPort == 0 || port.Type != string(control.TCP) && port.Type != string(control.UDP) {
			continue
		}
		r := route{
			protocol: control.Protocol(port.Type), target: netip.AddrPortFrom(guestAddress, port.PublicPort),
			containerID: c.ID, container: nameOf(c), serverPort: port.PrivatePort,
		}
		// The guest has no address of the host's, so such a port is reached at its container. Of
		// several networks, though, only dockerd knows which one leads there.
		if address.Is4() && address.IsLoopback() && len(c.NetworkSettings.Networks) != 1 {
			r.target = netip.AddrPortFrom(address, port.PublicPort)
		} else if own := addressOf(c); address != netip.IPv4Unspecified() && own.IsValid() {
			r.target = netip.AddrPortFrom(own, port.PrivatePort)
		}
		if address.IsUnspecified() && !named.names(fmt.Sprint(port.PrivatePort, "/", port.Type), address, port.PublicPort) {
			if address.Is6() {
				continue
			}
			address = netip.Addr{}
		}
		r.host = netip.AddrPortFrom(address, port.PublicPort)
		routes = append(routes, r)
	}
	return routes
}

// nameOf passes over the names that links give, which are paths.
func nameOf(c dockerapi.Summary) string {
	for _, name := range c.Names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

func addressOf(c dockerapi.Summary) netip.Addr {
	networks := c.NetworkSettings.Networks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		if address, err := netip.ParseAddr(networks[name].IPAddress); err == nil {
			return address
		}
	}
	return netip.Addr{}
}

// socketLine is what `ss` prints of a listener: its protocol, address, port and first program.
var socketLine = regexp.MustCompile(`^(tcp|udp) +\S+ +\d+ +\d+ +\[?([^\s\]%]+)\S*:(\d+) +\S+ +users:\(\("([^"]*)"`)

// firstClientPort is where the guest's kernel begins to give ports to clients, which for UDP look like servers.
const firstClientPort = 32768

// nerdctlsHolder is the program with which nerdctl holds each port that it publishes.
const nerdctlsHolder = "sleep"

// ownPrograms have ports that are nobody's business, or that others report better.
var ownPrograms = []string{"dockerd", "docker-proxy", "containerd", "kube-apiserver", "kubelet", "kube-proxy"}

func clusterRoutes(ports []messages.ClusterPort) (routes []route) {
	for _, p := range ports {
		routes = append(routes, route{
			protocol: p.Protocol, host: netip.AddrPortFrom(netip.Addr{}, p.Port), target: p.Target, service: p.Service, serverPort: p.ServicePort,
		})
	}
	return routes
}

// serverRoutes leaves out the guest's own services.
func serverRoutes(lines []string) (routes []route) {
	for _, line := range lines {
		found := socketLine.FindStringSubmatch(line)
		if found == nil {
			continue
		}
		protocol, program := control.Protocol(found[1]), found[4]
		address, _ := netip.ParseAddr(strings.Replace(found[2], "*", "0.0.0.0", 1))
		number, _ := strconv.ParseUint(found[3], 10, 16)
		port := uint16(number)
		r := route{protocol: protocol, host: netip.AddrPortFrom(netip.Addr{}, port), target: netip.AddrPortFrom(guestAddress, port), serverPort: port}
		switch address = address.Unmap(); {
		case slices.Contains(ownPrograms, program),
			protocol == control.TCP && port == 22,
			protocol == control.UDP && port >= firstClientPort && program != nerdctlsHolder,
			address == guestAddress && port == 53:
			continue
		case address.Is4() && (address.IsLoopback() || program == nerdctlsHolder && !address.IsUnspecified()):
			r.host = netip.AddrPortFrom(address, port)
			r.target = r.host
		case address.Is6() && protocol == control.TCP && (address.IsLoopback() || address.IsUnspecified()):
			if r.target = netip.AddrPortFrom(netip.IPv6Loopback(), port); address.IsLoopback() {
				r.host = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
			}
		case address != netip.IPv4Unspecified() && address != guestAddress:
			continue
		}
		routes = append(routes, r)
	}
	return routes
}
