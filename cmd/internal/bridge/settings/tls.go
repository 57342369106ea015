package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

func (s *Server) certificate() (*tls.Certificate, error) {
	if given := s.CertFile != "" || s.KeyFile != ""; !given || s.Listen.Scheme != link.QUIC {
		return nil, only(given, "a certificate", s.Listen, link.QUIC)
	}
	if s.CertFile == "" || s.KeyFile == "" {
		return nil, errors.New("cert-file and key-file go together")
	}
	chain, err := readText(s.CertFile)
	if err != nil {
		return nil, fmt.Errorf("cert-file: %w", err)
	}
	key, err := readText(s.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("key-file: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("cert-file %s with key-file %s: %w", s.CertFile, s.KeyFile, err)
	}
	return &certificate, nil
}

func (c *Client) tls() (*tls.Config, error) {
	config := new(tls.Config)
	switch {
	case c.Server.Scheme != link.QUIC:
		return nil, only(len(c.Pin) > 0 || c.CAFile != "" || c.ServerName != "", "each of pin, ca-file and server-name", c.Server, link.QUIC)
	case len(c.Pin) > 0 && c.CAFile != "":
		return nil, errors.New("give pin or ca-file, not both")
	case len(c.Pin) > 0:
		config = link.PinnedTLS(c.Pin)
	case c.CAFile != "":
		text, err := readText(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("ca-file %s holds no certificate in PEM", c.CAFile)
		}
	}
	config.ServerName = c.ServerName
	return config, nil
}
