package ports

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func describe(routes []route) (lines []string) {
	for _, r := range routes {
		host := r.host.String()
		if !r.host.IsValid() {
			host = fmt.Sprint("default:", r.host.Port())
		}
		lines = append(lines, fmt.Sprint(r.protocol, " ", host, " ", r.target))
	}
	return lines
}

func TestAPortIsNoWiderThanItsContainerAsked(t *testing.T) {
	var listed dockerapi.Summary
	assert.NilError(t, json.Unmarshal([]byte(`{"Names": ["/a/link", "/web"], "NetworkSettings": {"Networks": {"bridge": {"IPAddress": "172.17.0.2"}}}, "Ports": [
		{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"}, {"IP": "::", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"},
		{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8081, "Type": "tcp"}, {"IP": "127.0.0.2", "PrivatePort": 53, "PublicPort": 5353, "Type": "udp"},
		{"PrivatePort": 443, "Type": "tcp"}, {"IP": "0.0.0.0", "PrivatePort": 9, "PublicPort": 9, "Type": "sctp"}]}`), &listed))
	var inspected dockerapi.Container
	assert.NilError(t, json.Unmarshal([]byte(`{"HostConfig": {"PortBindings": {
		"80/tcp": [{"HostIp": "", "HostPort": "8080"}, {"HostIp": "0.0.0.0", "HostPort": "8081"}], "53/udp": [{"HostIp": "127.0.0.2"}]}}}`), &inspected))
	routes := containerRoutes(listed, bindingsOf(inspected))
	assert.DeepEqual(t, describe(routes), []string{
		"tcp default:8080 192.168.5.15:8080", "tcp 0.0.0.0:8081 192.168.5.15:8081", "udp 127.0.0.2:5353 172.17.0.2:53",
	})
	assert.Equal(t, routes[0].container, "web")
}

func TestOnlyTheUsersServersAreForwarded(t *testing.T) {
	assert.DeepEqual(t, describe(serverRoutes(strings.Split(`udp UNCONN 0 0 192.168.5.15:53 0.0.0.0:* users:(("dnsmasq",pid=1,fd=4))
udp UNCONN 0 0 0.0.0.0:40000 0.0.0.0:* users:(("dnsmasq",pid=1,fd=9))
udp UNCONN 0 0 0.0.0.0:514 0.0.0.0:* users:(("syslog",pid=2,fd=9))
tcp LISTEN 0 128 0.0.0.0:22 0.0.0.0:* users:(("sshd",pid=3,fd=6))
tcp LISTEN 0 4096 [::]:8080 [::]:* users:(("docker-proxy",pid=4,fd=4))
tcp LISTEN 0 9 *:3000 *:* users:(("my server",pid=5,fd=3))
tcp LISTEN 0 9 127.0.0.1%lo:3001 0.0.0.0:* users:(("node",pid=5,fd=3))
tcp LISTEN 0 9 [::1]:5173 [::]:* users:(("node",pid=5,fd=3))
udp UNCONN 0 0 0.0.0.0:51820 0.0.0.0:* users:(("sleep",pid=6,fd=3))
tcp LISTEN 0 9 172.17.0.1:3002 0.0.0.0:* users:(("node",pid=5,fd=3))`, "\n"))), []string{
		"udp default:514 192.168.5.15:514", "tcp default:3000 192.168.5.15:3000", "tcp 127.0.0.1:3001 127.0.0.1:3001",
		"tcp 127.0.0.1:5173 [::1]:5173", "udp default:51820 192.168.5.15:51820",
	})
}

type someGuest struct {
	messages.Guest
	boot int
}

func TestATakenPortIsReportedAndThenOpened(t *testing.T) {
	squatter, err := net.Listen("tcp4", "127.0.0.1:0")
	assert.NilError(t, err)
	address := netip.MustParseAddrPort(squatter.Addr().String())
	life, end := context.WithCancel(t.Context())
	var status messages.PortsStatus
	table := newTable(life, func(s messages.PortsStatus) { status = s })
	spec := messages.ServiceSpec{Generation: 1, Running: true, Engine: config.Moby, BindAddress: "127.0.0.1", Guest: someGuest{}}
	web := route{protocol: control.TCP, host: netip.AddrPortFrom(netip.Addr{}, address.Port()), target: netip.AddrPortFrom(guestAddress, 80), containerID: "id"}

	table.follow(spec)
	assert.ErrorContains(t, table.try(web), address.String()+"/tcp is taken")
	assert.NilError(t, table.setPublished(spec, []route{web}))
	assert.ErrorContains(t, table.problemOf("id"), "is taken")
	assert.Assert(t, len(status.Warnings) == 1 && len(status.Forwards) == 0)

	squatter.Close()
	table.retry()
	assert.Assert(t, len(status.Warnings) == 0 && len(status.Forwards) == 1)

	rebooted := spec
	rebooted.Guest = someGuest{boot: 2}
	table.follow(rebooted)
	leadsTo, _ := table.leadsTo.Get()
	assert.Assert(t, cmp.Nil(leadsTo[endpoint{control.TCP, address}].guest), "an address of the old guest would be dialled in the new one")
	assert.ErrorIs(t, table.setPublished(spec, nil), errOutdated)
	assert.ErrorContains(t, probe(endpoint{control.TCP, address}), "is taken")

	end()
	table.close()
	assert.NilError(t, probe(endpoint{control.TCP, address}))
}
