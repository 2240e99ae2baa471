package resolver

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// Each of the test's resolvers answers with its own address, unless its name says otherwise.
const (
	local    = "127.0.0.1"
	office   = "127.0.0.2"
	home     = "127.0.0.3"
	refusing = "127.0.0.4"
	failing  = "127.0.0.5"
	silent   = "127.0.0.6"
	denying  = "127.0.0.7"
	absent   = "127.0.0.8"
)

func answerWithOwnAddress(client dns.ResponseWriter, question *dns.Msg) {
	self, _, _ := net.SplitHostPort(client.LocalAddr().String())
	code := map[string]int{refusing: dns.RcodeRefused, failing: dns.RcodeServerFailure, denying: dns.RcodeNameError}[self]
	reply := new(dns.Msg).SetRcode(question, code)
	if code == dns.RcodeSuccess {
		header := dns.RR_Header{Name: question.Question[0].Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET}
		reply.Answer = []dns.RR{&dns.TXT{Hdr: header, Txt: []string{self + " over " + client.LocalAddr().Network()}}}
	}
	if self != silent {
		_ = client.WriteMsg(reply)
	}
}

// serveResolvers takes a port below those that the host hands out, as it needs the same one on many addresses.
func serveResolvers(t *testing.T) Resolvers {
	r := Resolvers{List: filepath.Join(t.TempDir(), "resolv.conf"), Port: uint16(20000 + os.Getpid()%10000)}
	for _, host := range []string{local, office, home, refusing, failing, silent, denying} {
		address := fmt.Sprintf("%s:%d", host, r.Port)
		streams, err := net.Listen("tcp", address)
		assert.NilError(t, err)
		datagrams, err := net.ListenPacket("udp", address)
		assert.NilError(t, err)
		t.Cleanup(func() { streams.Close(); datagrams.Close() })
		go func() { _ = dns.ActivateAndServe(streams, nil, dns.HandlerFunc(answerWithOwnAddress)) }()
		go func() { _ = dns.ActivateAndServe(nil, datagrams, dns.HandlerFunc(answerWithOwnAddress)) }()
	}
	return r
}

func list(t *testing.T, r Resolvers, servers ...string) {
	t.Helper()
	assert.NilError(t, os.WriteFile(r.List, []byte("nameserver "+strings.Join(servers, "\nnameserver ")+"\n"), 0o600))
	assert.NilError(t, os.Chtimes(r.List, time.Time{}, time.Unix(1e9, 0)))
}

func lookUp(t *testing.T, network string, port uint16) string {
	t.Helper()
	client := dns.Client{Net: network, Timeout: time.Minute}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion("who.example.", dns.TypeTXT), fmt.Sprint("127.0.0.1:", port))
	assert.NilError(t, err)
	for _, record := range reply.Answer {
		if text, ok := record.(*dns.TXT); ok {
			return text.Txt[0]
		}
	}
	return dns.RcodeToString[reply.Rcode]
}

func TestEachQueryGoesToTheResolversOfThatMoment(t *testing.T) {
	r := serveResolvers(t)
	relay, err := r.Listen(t.Context())
	assert.NilError(t, err)
	go func() { _ = relay.Serve(t.Context()) }()
	port := relay.Port()
	assert.Equal(t, lookUp(t, "udp", port), local+" over udp", "there is no list")

	for _, tc := range []struct {
		servers []string
		want    string
	}{
		// These two lists have the same size and time.
		{[]string{office}, office + " over %s"},
		{[]string{home}, home + " over %s"},
		{[]string{office, home}, office + " over %s"},
		{[]string{absent, refusing, home}, home + " over %s"},
		{[]string{failing, silent, office}, office + " over %s"},
		{[]string{"nonsense", home}, home + " over %s"},
		{[]string{denying, home}, "NXDOMAIN"},
		{[]string{absent, refusing}, "REFUSED"},
		{[]string{absent, absent, absent, home}, "SERVFAIL"},
	} {
		list(t, r, tc.servers...)
		for _, network := range []string{"udp", "tcp"} {
			assert.Check(t, cmp.Equal(lookUp(t, network, port), strings.ReplaceAll(tc.want, "%s", network)), "%v", tc.servers)
		}
	}
}

func TestAResolverMayHaveAnIPv6Address(t *testing.T) {
	r := Resolvers{List: filepath.Join(t.TempDir(), "resolv.conf"), Port: 53}
	list(t, r, "fe80::1%wlan0", "2001:db8::53")
	assert.Equal(t, fmt.Sprint(r.addresses()), "[[fe80::1%wlan0]:53 [2001:db8::53]:53]")
}

func TestTheRelayEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	relay, err := Resolvers{}.Listen(ctx)
	cancel()
	assert.NilError(t, err)
	assert.NilError(t, relay.Serve(ctx))
	assert.ErrorIs(t, relay.udp.Close(), net.ErrClosed)
	assert.ErrorIs(t, relay.tcp.Close(), net.ErrClosed)
}

func TestARelayThatLosesASocketFails(t *testing.T) {
	relay, err := Resolvers{}.Listen(t.Context())
	assert.NilError(t, err)
	relay.tcp.Close()
	assert.ErrorIs(t, relay.Serve(t.Context()), net.ErrClosed)
}
