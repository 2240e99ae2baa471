// Package resolver relays DNS questions to the resolvers that the host has at that moment.
//
// QEMU has such a relay, but that asks only the first resolver with an IPv4 address, and never
// sees a change to the list that keeps the file's size and comes in the same second as the last.
package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxResolvers is as many as the C library asks.
	maxResolvers = 3
	// patience lets the last of them answer before a client gives up, which is usually after 5 seconds.
	patience     = 2 * time.Second
	lastPatience = 10 * time.Second
	// portAttempts is how many free TCP ports are tried for one that is free for UDP too.
	portAttempts = 20
)

// Resolvers says whom to ask.
type Resolvers struct {
	// List is a file in the format of resolv.conf.
	List string
	Port uint16
}

// OfHost are the resolvers that the host's own programs ask.
var OfHost = Resolvers{List: "/etc/resolv.conf", Port: 53}

// Relay takes questions over UDP and TCP on the loopback address until ctx ends, and returns its port.
func (r Resolvers) Relay(ctx context.Context) (uint16, error) {
	streams, datagrams, err := listen(ctx)
	if err != nil {
		return 0, fmt.Errorf("opening a port for the guest's DNS questions: %w", err)
	}
	context.AfterFunc(ctx, func() { streams.Close(); datagrams.Close() })
	handler := dns.HandlerFunc(func(client dns.ResponseWriter, question *dns.Msg) { r.answer(ctx, client, question) })
	for _, server := range []*dns.Server{
		{Handler: handler, Listener: streams},
		{Handler: handler, PacketConn: datagrams, UDPSize: dns.DefaultMsgSize},
	} {
		go server.ActivateAndServe() //nolint:errcheck // it outlasts passing errors, and ends with its socket
	}
	return netip.MustParseAddrPort(streams.Addr().String()).Port(), nil
}

func listen(ctx context.Context) (streams net.Listener, datagrams net.PacketConn, err error) {
	var sockets net.ListenConfig
	for range portAttempts {
		if streams, err = sockets.Listen(ctx, "tcp4", "127.0.0.1:0"); err != nil {
			return nil, nil, err
		}
		if datagrams, err = sockets.ListenPacket(ctx, "udp4", streams.Addr().String()); err == nil {
			return streams, datagrams, nil
		}
		streams.Close()
	}
	return nil, nil, err
}

// addresses falls back on the host itself, as the C library does.
func (r Resolvers) addresses() (addresses []netip.AddrPort) {
	if list, err := dns.ClientConfigFromFile(r.List); err == nil {
		for _, server := range list.Servers {
			if address, err := netip.ParseAddr(server); err == nil && len(addresses) < maxResolvers {
				addresses = append(addresses, netip.AddrPortFrom(address, r.Port))
			}
		}
	}
	if len(addresses) == 0 {
		return []netip.AddrPort{netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), r.Port)}
	}
	return addresses
}

// answer passes over a resolver that is silent, fails or refuses. A client that has gone needs no answer.
func (r Resolvers) answer(ctx context.Context, client dns.ResponseWriter, question *dns.Msg) {
	addresses := r.addresses()
	for i, address := range addresses {
		last, limit := i == len(addresses)-1, patience
		if last {
			limit = lastPatience
		}
		reply, code, err := ask(ctx, client.LocalAddr().Network(), address, question, limit)
		if err == nil && (last || code != dns.RcodeServerFailure && code != dns.RcodeRefused) {
			_, _ = client.Write(reply)
			return
		}
	}
	_ = client.WriteMsg(new(dns.Msg).SetRcode(question, dns.RcodeServerFailure))
}

// ask returns the reply as it came: packed anew, it might outgrow what the client takes.
func ask(ctx context.Context, network string, address netip.AddrPort, question *dns.Msg, limit time.Duration) (reply []byte, code int, err error) {
	const codeBits = 0xF
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, network, address.String())
	if err != nil {
		return nil, 0, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	conn := dns.Conn{Conn: socket, UDPSize: dns.DefaultMsgSize}
	for err = conn.WriteMsg(question); err == nil; {
		var header dns.Header
		if reply, err = conn.ReadMsgHeader(&header); err == nil && header.Id == question.Id {
			return reply, int(header.Bits & codeBits), nil
		}
	}
	return nil, 0, err
}
