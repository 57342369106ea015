package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"time"
)

// Certificate returns a new self-signed certificate for localhost, 127.0.0.1
// and ::1, with its Leaf set. Its key type and short life let a browser pin it.
func Certificate() tls.Certificate {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{"localhost"},
		IPAddresses:  []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:    time.Now().Add(-time.Hour),
		NotAfter:     time.Now().Add(24 * time.Hour),
	}
	der := Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: Must(x509.ParseCertificate(der))}
}

// TLS returns the configurations of a server with a new Certificate, and of a
// client that trusts only that.
func TLS() (server, client *tls.Config) {
	certificate := Certificate()
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	server = &tls.Config{Certificates: []tls.Certificate{certificate}}
	client = &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
	return server, client
}
