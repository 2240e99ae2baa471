package workday

import (
	"crypto/ed25519"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/miekg/dns"
	"golang.org/x/crypto/ssh/agent"
	"gotest.tools/v3/assert"

	"example.com/rd/itest/internal/rig"
)

// The servers on the host that the guest is to reach.

const user, password = "me", "the-secret-word"

var login = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))

func (d day) serveAgent() string {
	_, key, err := ed25519.GenerateKey(nil)
	assert.NilError(d.t, err)
	keys, socket := agent.NewKeyring(), filepath.Join(d.Root, "agent")
	assert.NilError(d.t, keys.Add(agent.AddedKey{PrivateKey: key, Comment: "the host's key"}))
	listener, err := net.Listen("unix", socket)
	assert.NilError(d.t, err)
	d.t.Cleanup(func() { listener.Close() })
	d.Account.Own(d.t, socket)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = agent.ServeAgent(keys, conn); conn.Close() }()
		}
	}()
	return socket
}

// serveNames answers every question for an address with the same one.
func (d day) serveNames(on, answer string) {
	datagrams, err := net.ListenPacket("udp", on+":53")
	assert.NilError(d.t, err)
	d.t.Cleanup(func() { datagrams.Close() })
	streams, err := net.Listen("tcp", on+":53")
	assert.NilError(d.t, err)
	d.t.Cleanup(func() { streams.Close() })
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		reply := new(dns.Msg).SetReply(question)
		if q := question.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 3600}, A: net.ParseIP(answer)}}
		}
		reply.RecursionAvailable = true
		_ = w.WriteMsg(reply) // the client asks again
	})
	go func() { _ = dns.ActivateAndServe(nil, datagrams, handler) }()
	go func() { _ = dns.ActivateAndServe(streams, nil, handler) }()
}

func newRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

func withLogin(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != login {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}
}

// tunnel is a proxy with a login. It takes one name, which nobody else can resolve, for this host.
func tunnel(name string, tunnels *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		host, port, _ := net.SplitHostPort(r.Host)
		if r.Method != http.MethodConnect || host != name || r.Header.Get("Proxy-Authorization") != login {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		rig.Tunnel(w, port)
	}
}
