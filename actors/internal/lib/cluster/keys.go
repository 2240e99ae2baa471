package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"example.com/rd/config"
)

const (
	day          = 24 * time.Hour
	leafLifetime = 365 * day
	caLifetime   = 10 * leafLifetime
)

// ServerName is a name in the API server's certificate, which a client can verify at any address.
const ServerName = "localhost"

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// TLS parses the pair. It fails for one that is missing or damaged.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
}

// Role is what a pair is for, and the name of its files in the guest.
type Role string

// The roles that the host uses too.
const (
	CA    Role = "ca"
	Admin Role = "admin"
)

const frontProxyCA Role = "front-proxy-ca"

// Keys has a pair for each role.
type Keys map[Role]Pair

// certificates lists each CA before the certificates that it signs.
var certificates = []struct {
	role, signer Role
	name, group  string
}{
	{CA, CA, "rd", ""},
	{frontProxyCA, frontProxyCA, "rd front proxy", ""},
	// Only its key is used, to sign the tokens of service accounts.
	{"tokens", "tokens", "rd tokens", ""},
	{"server", CA, "kubernetes", ""},
	{Admin, CA, "rd-admin", "system:masters"},
	{"node", CA, "system:node:rd", "system:nodes"},
	{"front-proxy", frontProxyCA, "front-proxy", ""},
}

// Renewed issues each certificate that is missing, damaged, not yet valid or in the last third of its life.
// An undamaged key is kept, so that whatever it has signed stays valid.
func (k Keys) Renewed(now time.Time) (Keys, error) {
	next, parsed := Keys{}, map[Role]tls.Certificate{}
	for _, entry := range certificates {
		pair, err := k[entry.role].TLS()
		if err != nil {
			if pair.PrivateKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
				return nil, err
			}
		}
		signer, signed := parsed[entry.signer]
		if old := pair.Leaf; old != nil && isFresh(old, now) && (!signed || old.CheckSignatureFrom(signer.Leaf) == nil) {
			next[entry.role], parsed[entry.role] = k[entry.role], pair
			continue
		}
		wanted := template(entry.name, entry.group, !signed, now)
		if !signed {
			signer = tls.Certificate{Leaf: wanted, PrivateKey: pair.PrivateKey}
		}
		key, _ := pair.PrivateKey.(*ecdsa.PrivateKey)
		if next[entry.role], err = issue(wanted, key, signer); err != nil {
			return nil, err
		}
		if parsed[entry.role], err = next[entry.role].TLS(); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func isFresh(c *x509.Certificate, now time.Time) bool {
	return now.After(c.NotBefore) && c.NotAfter.Sub(now) > c.NotAfter.Sub(c.NotBefore)/3
}

func template(name, group string, isCA bool, now time.Time) *x509.Certificate {
	c := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-day), NotAfter: now.Add(leafLifetime), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	switch {
	case isCA:
		c.IsCA, c.NotAfter, c.KeyUsage, c.ExtKeyUsage = true, now.Add(caLifetime), c.KeyUsage|x509.KeyUsageCertSign, nil
	case group != "":
		c.Subject.Organization = []string{group}
	case name == "kubernetes":
		c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		c.DNSNames = []string{ServerName, "host.docker.internal", "rd", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
		c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(config.GuestAddress), net.IPv4(10, 43, 0, 1)}
	}
	return c
}

func issue(wanted *x509.Certificate, key *ecdsa.PrivateKey, signer tls.Certificate) (Pair, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, wanted, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	return Pair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})),
	}, err
}
