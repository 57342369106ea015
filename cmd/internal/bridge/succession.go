package bridge

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/handover"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

// retireInterval is how often a server that has handed over looks whether anyone is left.
const retireInterval = 50 * time.Millisecond

// inherit asks a running bridge for its port, and returns the certificate that it made, if any.
func (s *Server) inherit(cfg *ServerConfig) (*tls.Certificate, error) {
	if cfg.Handover == "" {
		return nil, nil
	}
	port, offer, err := handover.Begin(cfg.Handover)
	if err != nil {
		return nil, err
	}
	s.port = port
	cfg.Link.Socket.Control = port.Control
	if offer.Certificate == nil || cfg.Link.Transport != link.QUIC {
		return nil, nil
	}
	leaf, err := x509.ParseCertificate(offer.Certificate)
	if err != nil {
		return nil, fmt.Errorf("handover: %w", err)
	}
	key, err := x509.ParsePKCS8PrivateKey(offer.Key)
	if err != nil {
		return nil, fmt.Errorf("handover: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{offer.Certificate}, PrivateKey: key, Leaf: leaf}, nil
}

// Retired is closed once a successor has the port and the last player here has left. Close must follow.
func (s *Server) Retired() <-chan struct{} { return s.retired }

// incumbent is the [handover.Incumbent] of a Server.
type incumbent struct{ server *Server }

func (i incumbent) Offer() handover.Offer {
	certificate := i.server.policy.Load().Certificate
	if certificate == nil || !link.IsTemporary(certificate) {
		return handover.Offer{}
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return handover.Offer{Refused: err.Error()}
	}
	return handover.Offer{Certificate: certificate.Leaf.Raw, Key: key}
}

func (i incumbent) Ports() (ports []uint16) {
	add := func(remote net.Addr) { ports = append(ports, game.AddrPort(remote).Port()) }
	for channel := range i.server.greeted.Range {
		add(channel.(link.Channel).RemoteAddr())
	}
	for _, player := range i.server.resumable.Range {
		add(player.(*session).traffic.remote())
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Retire does not refuse newcomers: one whose source port is that of a present player still arrives here.
func (i incumbent) Retire() {
	s := i.server
	s.log.Info("handed over; serving the present players until they leave", "players", s.playing())
	if s.admin != nil {
		s.admin.close()
	}
	s.background.Go(func() {
		defer close(s.retired)
		// A channel that has not said hello yet is no player, but is about to become one.
		for s.hasChannels() && s.alive.Err() == nil {
			time.Sleep(retireInterval)
		}
	})
}

func (s *Server) hasChannels() bool {
	for range s.greeted.Range {
		return true
	}
	return false
}

func (i incumbent) Warn(err error) { i.server.log.Warn("handover failed", "reason", err.Error()) }
