package containerports

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"

	"example.com/rd/actors/dockerapi"
)

func TestAPortOpensOnlyOnTheAddressThatWasAskedFor(t *testing.T) {
	var listed container.Summary
	assert.NilError(t, json.Unmarshal([]byte(`{"Names": ["/a/link", "/web"], "NetworkSettings": {"Networks": {"bridge": {"IPAddress": "172.17.0.2"}}}, "Ports": [
		{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"}, {"IP": "::", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"},
		{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8081, "Type": "tcp"}, {"IP": "127.0.0.2", "PrivatePort": 53, "PublicPort": 5353, "Type": "udp"},
		{"IP": "0.0.0.0", "PrivatePort": 81, "PublicPort": 8082, "Type": "tcp"},
		{"IP": "0.0.0.0", "PrivatePort": 82, "PublicPort": 61000, "Type": "tcp"}, {"IP": "::", "PrivatePort": 82, "PublicPort": 61001, "Type": "tcp"},
		{"PrivatePort": 443, "Type": "tcp"}, {"IP": "0.0.0.0", "PrivatePort": 9, "PublicPort": 9, "Type": "sctp"}]}`), &listed))
	var details dockerapi.Container
	assert.NilError(t, json.Unmarshal([]byte(`{"Config": {"ExposedPorts": {"7000-7010/tcp": {}}}, "HostConfig": {"PortBindings": {
		"80/tcp": [{"HostIp": "localhost", "HostPort": "8080"}, {"HostIp": "0.0.0.0", "HostPort": "8081"}],
		"81": [{"HostIp": "0.0.0.0"}], "53/udp": [{"HostIp": "127.0.0.2"}]}}}`), &details))

	var found []string
	for _, route := range routesOf(listed, details) {
		found = append(found, fmt.Sprintln(route.Container, route.Protocol, route.Address, route.Port, route.Target))
	}
	assert.DeepEqual(t, found, []string{
		"web tcp invalid IP 8080 192.168.5.15:8080\n", "web tcp 0.0.0.0 8081 192.168.5.15:8081\n",
		"web udp 127.0.0.2 5353 172.17.0.2:53\n", "web tcp 0.0.0.0 8082 192.168.5.15:8082\n",
		"web tcp invalid IP 61000 192.168.5.15:61000\n", "web tcp ::1 61001 172.17.0.2:82\n",
	})
}
