package subnets

import (
	"encoding/binary"
	"math/bits"
	"net/netip"

	"github.com/prometheus/procfs"
)

func hostRoutes() (routes []route, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	lines, err := proc.NetRoute()
	for _, line := range lines {
		address := [4]byte(binary.NativeEndian.AppendUint32(nil, line.Destination))
		routes = append(routes, route{netip.PrefixFrom(netip.AddrFrom4(address), bits.OnesCount32(line.Mask)), line.Iface})
	}
	return routes, err
}
