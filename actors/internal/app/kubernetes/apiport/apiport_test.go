package apiport

import (
	"net"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
)

func TestTheEarlierPortIsKeptUnlessItIsTaken(t *testing.T) {
	loopback := netip.MustParseAddr("127.0.0.1")
	other, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback.AsSlice()})
	assert.NilError(t, err)
	before := other.Addr().(*net.TCPAddr).Port

	listener, address, err := listen(loopback, before)
	assert.NilError(t, err)
	defer listener.Close()
	assert.Assert(t, address.Port() >= firstPort && address.Port() < firstPort+portsToTry, address)

	other.Close()
	listener, address, err = listen(loopback, before)
	assert.NilError(t, err)
	defer listener.Close()
	assert.Equal(t, int(address.Port()), before)
}
