package subnets

import (
	"net"
	"net/netip"
	"syscall"

	bsd "golang.org/x/net/route"
)

func hostRoutes() (routes []route, err error) {
	table, err := bsd.FetchRIB(syscall.AF_INET, bsd.RIBTypeRoute, 0)
	if err != nil {
		return nil, err
	}
	entries, err := bsd.ParseRIB(bsd.RIBTypeRoute, table)
	for _, entry := range entries {
		// The kernel clones a route for each host that it has recently reached.
		r, ok := entry.(*bsd.RouteMessage)
		if !ok || len(r.Addrs) <= syscall.RTAX_NETMASK || r.Flags&syscall.RTF_WASCLONED != 0 {
			continue
		}
		length := 32
		if mask, ok := r.Addrs[syscall.RTAX_NETMASK].(*bsd.Inet4Addr); ok {
			length, _ = net.IPMask(mask.IP[:]).Size()
		} else if r.Flags&syscall.RTF_HOST == 0 {
			continue
		}
		to, ok := r.Addrs[syscall.RTAX_DST].(*bsd.Inet4Addr)
		if device, err := net.InterfaceByIndex(r.Index); ok && err == nil {
			routes = append(routes, route{netip.PrefixFrom(netip.AddrFrom4(to.IP), length), device.Name})
		}
	}
	return routes, err
}
