package harness

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// Serve returns the port, on loopback. Without a certificate it is plain HTTP.
func Serve(t testing.TB, handler http.Handler, certificate *tls.Certificate) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if certificate == nil {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
		server.StartTLS()
	}
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return port
}

// NewCertificate returns a certificate for some names, and the PEM of the new CA that has signed it.
func NewCertificate(t testing.TB, names ...string) (*tls.Certificate, string) {
	public, key, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	from, until := time.Now().Add(-24*time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	ca.Subject.CommonName = "The company"
	root, err := x509.CreateCertificate(rand.Reader, ca, ca, public, key)
	assert.NilError(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{NotBefore: from, NotAfter: until, DNSNames: names}, ca, public, key)
	assert.NilError(t, err)
	return &tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root}))
}

// Tunnel answers a CONNECT with a connection to a port on loopback.
func Tunnel(w http.ResponseWriter, port string) {
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	_, _ = io.Copy(client, server)
}
