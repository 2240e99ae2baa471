package services

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
)

func TestWhichPortsAServiceGets(t *testing.T) {
	const nodePort = "30053/udp to " + config.GuestAddress + ":30053"
	for _, tc := range []struct{ spec, port, want string }{
		{`"type": "ClusterIP"`, `"protocol": "UDP"`, ""},
		{`"type": "NodePort"`, `"protocol": "UDP", "nodePort": 30053`, nodePort},
		{`"type": "LoadBalancer"`, `"protocol": "UDP", "nodePort": 30053`, nodePort + ", 53/udp to 10.43.0.7:53"},
		{`"type": "LoadBalancer"`, `"protocol": "TCP"`, "53/tcp to 10.43.0.7:53"},
		{`"type": "LoadBalancer", "loadBalancerClass": "another"`, `"protocol": "UDP", "nodePort": 30053`, nodePort},
		{`"type": "LoadBalancer", "clusterIP": "None"`, `"protocol": "TCP"`, ""},
		{`"type": "LoadBalancer"`, `"protocol": "SCTP", "nodePort": 30053`, ""},
	} {
		var s service
		assert.NilError(t, json.Unmarshal(fmt.Appendf(nil, `{"spec": {"clusterIP": "10.43.0.7", %s, "ports": [{"port": 53, %s}]}}`, tc.spec, tc.port), &s))
		var got []string
		for _, p := range s.ports() {
			got = append(got, fmt.Sprintf("%d/%s to %s", p.Port, p.Protocol, p.Target))
		}
		assert.Check(t, cmp.Equal(strings.Join(got, ", "), tc.want), "%v", tc)
	}
}
