package bridge

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

// gate is the settings that a running server can change. A gate itself never changes.
type gate struct {
	access      Access
	token       string
	certificate *tls.Certificate
}

// newGate keeps the present certificate if cfg has none, since clients have pinned it.
func newGate(cfg ServerConfig, present *tls.Certificate) (g *gate, err error) {
	g = &gate{access: cfg.Access, token: cfg.Token, certificate: cmp.Or(cfg.Certificate, present)}
	if g.certificate == nil && cfg.Link.Transport == link.QUIC {
		g.certificate, err = link.TemporaryCertificate()
	}
	return g, err
}

func (g *gate) attrs() []any {
	if g.certificate == nil {
		return nil
	}
	return []any{"pin", link.PinOf(g.certificate.Leaf).String(), "token_required", g.token != ""}
}

func (g *gate) checkToken(presented string) error {
	// Hashing first keeps the token's length out of the timing too.
	want := sha256.Sum256([]byte(g.token))
	got := sha256.Sum256([]byte(presented))
	switch {
	case g.token == "" || subtle.ConstantTimeCompare(want[:], got[:]) == 1:
		return nil
	case presented == "":
		return refusal(link.RefusedToken, "the server needs a token, and the client has none")
	}
	return refusal(link.RefusedToken, "wrong token")
}

func (s *Server) screen(remote net.Addr) error { return s.gate.Load().access.screen(remote) }

// Reload takes the allow and deny lists, the token and the certificate of cfg,
// and nothing else. Players who are no longer allowed leave within a second.
func (s *Server) Reload(cfg ServerConfig) error {
	if cfg.Link.Transport != s.cfg.Link.Transport {
		return fmt.Errorf("changing from %s to %s takes a restart", s.cfg.Link.Transport, cfg.Link.Transport)
	}
	next, err := newGate(cfg, s.gate.Load().certificate)
	if err != nil {
		return err
	}
	s.gate.Store(next)
	s.log.With("allow", len(cfg.Access.Allow), "deny", len(cfg.Access.Deny)).
		Info("reloaded the lists, token and certificate; other settings take a restart", next.attrs()...)
	return nil
}
