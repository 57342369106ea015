package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

const pinPrefix = "sha256:"

// Pin names a certificate by the SHA-256 of its public key, so it outlasts a renewal that keeps the key.
type Pin [sha256.Size]byte

// PinOf returns a certificate's pin.
func PinOf(certificate *x509.Certificate) Pin {
	return sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
}

func (p Pin) String() string { return pinPrefix + hex.EncodeToString(p[:]) }

// UnmarshalText reads what String returns. The prefix is optional, and colons between the bytes are allowed.
func (p *Pin) UnmarshalText(text []byte) error {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(text))), pinPrefix)
	b, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
	if err != nil || len(b) != len(p) {
		return fmt.Errorf("pin %q is not %s and 64 hexadecimal digits, as the server logs it", text, pinPrefix)
	}
	*p = Pin(b)
	return nil
}

// TemporaryCertificate makes a self-signed certificate for clients to pin.
func TemporaryCertificate() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().AddDate(10, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// IsTemporary reports whether a certificate is one of TemporaryCertificate's, which alone name nobody.
func IsTemporary(certificate *tls.Certificate) bool {
	return len(certificate.Leaf.Subject.Names) == 0 && len(certificate.Leaf.Issuer.Names) == 0
}

// PinnedTLS trusts a server that holds the key of one of the pins, whatever its name, issuer and dates.
func PinnedTLS(pins []Pin) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection takes the place of the usual checks
		VerifyConnection: func(state tls.ConnectionState) error {
			if got := PinOf(state.PeerCertificates[0]); !slices.Contains(pins, got) {
				return fmt.Errorf("the server's certificate has the pin %v, which is not the configured one", got)
			}
			return nil
		},
	}
}
