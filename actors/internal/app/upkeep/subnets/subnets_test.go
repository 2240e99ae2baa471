package subnets

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/moby/moby/api/types/network"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestOnlyARouteThatANetworkHidesGivesAWarning(t *testing.T) {
	var networks []network.Summary
	assert.NilError(t, json.Unmarshal([]byte(`[{"Name": "host"}, {"Name": "bridge", "IPAM": {"Config": [{"Subnet": "172.17.0.0/16"}]}},
		{"Name": "shop", "IPAM": {"Config": [{"Subnet": "fd00::/64"}, {"Subnet": "172.18.0.0/16"}]}}]`), &networks))
	for _, c := range []struct {
		to, device string
		warnings   int
	}{
		{"0.0.0.0/0", "eth0", 0}, {"128.0.0.0/1", "tun0", 0}, {"192.168.1.0/24", "eth0", 0}, {"172.17.0.0/16", "docker0", 0}, {"172.18.0.0/16", "br-0a1b", 0},
		{"172.18.4.9/32", "tun0", 1}, {"172.16.0.0/12", "tun0", 2},
	} {
		warnings := overlaps(networks, []route{{netip.MustParsePrefix(c.to), c.device}})
		assert.Assert(t, cmp.Len(warnings, c.warnings), c.to)
		if c.warnings > 0 {
			assert.Assert(t, cmp.Regexp(`shop \(172.18.0.0/16\) .* `+c.to+` on tun0, .* containerEngine.subnets`, warnings[c.warnings-1]))
		}
	}
}
