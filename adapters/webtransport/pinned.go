package webtransport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// Each certificate serves for one turn. A browser pins none that is valid for
	// more than 14 days.
	turn = 7 * 24 * time.Hour
	// clockSlack extends its validity at both ends, for players whose clock is wrong.
	clockSlack = 2 * 24 * time.Hour
)

// Pinned is a self-signed certificate that a browser accepts by its hash, in the
// option serverCertificateHashes. It needs no domain and no authority.
//
// Browsers want such a certificate short-lived, so Pinned replaces it each week.
// Its keys stay in memory: a new process has new hashes. The zero value is ready
// to use, and the methods may be called from any goroutine.
type Pinned struct {
	mu            sync.Mutex
	current, next *tls.Certificate
	turnEnds      time.Time
}

// TLSConfig returns the configuration for [Listen].
func (p *Pinned) TLSConfig() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		current, _, err := p.at(time.Now())
		return current, err
	}}
}

// Hashes returns the SHA-256 of the present certificate and of the one that will replace it,
// so a client that trusts both can connect for at least a week. Whoever can change the
// hashes on their way to a client can pose as the server, so deliver them over HTTPS.
func (p *Pinned) Hashes() ([][sha256.Size]byte, error) {
	current, next, err := p.at(time.Now())
	if err != nil {
		return nil, err
	}
	return [][sha256.Size]byte{sha256.Sum256(current.Leaf.Raw), sha256.Sum256(next.Leaf.Raw)}, nil
}

// ServeHTTP answers with [Pinned.Hashes] in JSON. Each hash is an array of 32 numbers, from
// which a page makes a Uint8Array. Mount it on the HTTP server that the page comes from.
func (p *Pinned) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	hashes, err := p.Hashes()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(hashes) // fails only if the client has gone
}

// at returns the certificate whose turn it is, and the one after it.
func (p *Pinned) at(now time.Time) (current, next *tls.Certificate, err error) {
	now = now.Round(0) // browsers go by the calendar, which runs on while this machine sleeps
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Before(p.turnEnds) {
		return p.current, p.next, nil
	}
	current, begins := p.next, p.turnEnds
	if !now.Before(begins.Add(turn)) {
		begins = now
		current, err = newCertificate(begins)
		if err != nil {
			return nil, nil, err
		}
	}
	next, err = newCertificate(begins.Add(turn))
	if err != nil {
		return nil, nil, err
	}
	p.current, p.next = current, next
	p.turnEnds = begins.Add(turn)
	return current, next, nil
}

// newCertificate makes what Chromium takes: an ECDSA key on P-256, and at least one extension.
func newCertificate(turnBegins time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("webtransport: making a key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "tickdelta"},
		NotBefore:   turnBegins.Add(-clockSlack),
		NotAfter:    turnBegins.Add(turn + clockSlack),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("webtransport: making a certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// TrustHashes returns a configuration for [Dial] that checks the server as a browser does:
// it accepts only a certificate that has one of these SHA-256 hashes and is valid at the
// time.
func TrustHashes(hashes ...[sha256.Size]byte) *tls.Config {
	hashes = slices.Clone(hashes)
	verify := func(state tls.ConnectionState) error {
		leaf, now := state.PeerCertificates[0], time.Now()
		switch {
		case !slices.Contains(hashes, sha256.Sum256(leaf.Raw)):
			return errors.New("the server's certificate has none of the trusted hashes")
		case now.Before(leaf.NotBefore) || now.After(leaf.NotAfter):
			return fmt.Errorf("the server's certificate is valid only from %v to %v", leaf.NotBefore, leaf.NotAfter)
		}
		return nil
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify} //nolint:gosec // the hash stands in for an authority
}
