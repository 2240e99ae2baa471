package ports

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func TestATakenPortIsReportedAndThenOpened(t *testing.T) {
	otherProgram, err := net.Listen("tcp4", "127.0.0.1:0")
	assert.NilError(t, err)
	address := netip.MustParseAddrPort(otherProgram.Addr().String())
	port := endpoint{control.TCP, address}
	life, end := context.WithCancel(t.Context())
	var status messages.Status
	table := newTable(life, func(s messages.Status) { status = s })
	spec := messages.ServiceSpec{Generation: 1, Running: true, Engine: config.Moby, BindAddress: "127.0.0.1", Guest: new(fakeGuest)}
	web := messages.Route{HostPort: messages.HostPort{Protocol: control.TCP, Port: address.Port()}, Target: address, ContainerID: "id"}

	table.setSpec(spec)
	assert.ErrorContains(t, table.checkAvailable(web.HostPort), address.String()+"/tcp is taken")
	assert.NilError(t, table.setContainers(spec, []messages.Route{web}))
	assert.ErrorContains(t, table.problemOf("id"), "is taken")
	assert.Assert(t, len(status.Warnings) == 1 && len(status.Forwards) == 0)

	otherProgram.Close()
	table.reopen()
	assert.Assert(t, len(status.Warnings) == 0 && len(status.Forwards) == 1)

	rebooted := spec
	rebooted.Guest = new(fakeGuest)
	table.setSpec(rebooted)
	all, _ := table.forwards.Get()
	assert.Assert(t, cmp.Nil(all[port].guest), "an address of the old guest would be dialled in the new one")
	assert.ErrorIs(t, table.setContainers(spec, nil), errOutdated)
	assert.ErrorContains(t, port.tryBind(), "is taken")

	end()
	table.close()
	assert.NilError(t, port.tryBind())
}
