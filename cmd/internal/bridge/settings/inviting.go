package settings

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/internal/textfile"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// public returns the parts of public-address, either of which may be missing.
func (s *Server) public() (host string, port uint64, err error) {
	host, port, err = splitHostPort(s.PublicAddress)
	if err != nil {
		host = strings.Trim(s.PublicAddress, "[]")
	}
	if _, numeric := netip.ParseAddr(host); s.PublicAddress != "" && numeric != nil && !hostName.MatchString(host) {
		return "", 0, fmt.Errorf("public-address is %q, and must be HOST or HOST:PORT", s.PublicAddress)
	}
	return host, port, nil
}

// checkInviteFile keeps a mistaken invite-file from replacing the settings, a key or any other file.
func (s *Server) checkInviteFile() error {
	// What else can be wrong with the path shows when the server tries to write there.
	if info, err := os.Stat(string(s.InviteFile)); err == nil && info.Mode().IsRegular() {
		text, err := readText(s.InviteFile)
		if errors.Is(err, textfile.ErrTooLarge) || len(bytes.TrimSpace(text)) > 0 && !holdsInvite(text) {
			return fmt.Errorf("invite-file %s holds something other than an invite; remove it, or name another file", s.InviteFile)
		}
	}
	return nil
}

// Invite returns the invite to a server that runs with cfg, which Resolve has made, and listens on bound.
func (s *Server) Invite(cfg bridge.ServerConfig, bound net.Addr) *Invite {
	host, port, _ := s.public()
	host = cmp.Or(host, ownHost(cfg.Link.Address))
	port = cmp.Or(port, uint64(game.AddrPort(bound).Port()))
	invite := &Invite{
		server: Address{Scheme: cfg.Link.Transport, HostPort: net.JoinHostPort(host, strconv.FormatUint(port, 10))},
		token:  cfg.Token,
	}
	for _, g := range cfg.Games {
		_, gamePort, _ := net.SplitHostPort(g.Address)
		invite.addGame(string(g.Game), gamePort)
	}
	add := func(wanted bool, name string, value any) {
		if wanted {
			invite.options = append(invite.options, option{name, fmt.Sprint(value)})
		}
	}
	if cfg.Certificate != nil {
		pin := link.PinOf(cfg.Certificate.Leaf)
		// Without a pin, the invite outlasts a renewal with a new key.
		add(!trusted(cfg.Certificate, host), "pin", hex.EncodeToString(pin[:]))
	}
	add(s.ENetChecksum, "enet-checksum", true)
	add(s.MaxMessage != defaultMaxMessage, "max-message", s.MaxMessage)
	if s.Game.speaking(tunnel.KCP).Scheme == string(tunnel.KCP) {
		add(s.KCPCipher != game.CipherOff, "kcp-cipher", s.KCPCipher)
		add(s.KCPDataShards > 0, "kcp-data-shards", s.KCPDataShards)
		add(s.KCPParityShards > 0, "kcp-parity-shards", s.KCPParityShards)
		add(true, "kcp-mtu", s.KCPMTU)
		invite.kcpKey = hex.EncodeToString(cfg.Games[0].KCP.Key)
	}
	return invite
}

// ownHost returns the host of a listening address. For all interfaces, it is the likeliest of their addresses.
func ownHost(listen string) string {
	host, _, _ := net.SplitHostPort(listen)
	if addr, _ := netip.ParseAddr(host); host != "" && !addr.IsUnspecified() {
		return host
	}
	rank := func(ip net.IP) int {
		switch {
		case !ip.IsGlobalUnicast():
			return 0
		case ip.To4() == nil:
			return 1
		case ip.IsPrivate():
			return 2
		}
		return 3
	}
	best := net.IPv4(127, 0, 0, 1)
	own, _ := net.InterfaceAddrs() // without them, the invite is for this machine
	for _, a := range own {
		if network, ok := a.(*net.IPNet); ok && rank(network.IP) > rank(best) {
			best = network.IP
		}
	}
	return best.String()
}

// trusted reports whether one of the system's authorities vouches for a certificate under a name.
func trusted(certificate *tls.Certificate, name string) bool {
	chain := x509.NewCertPool()
	for _, der := range certificate.Certificate[1:] {
		if parsed, err := x509.ParseCertificate(der); err == nil {
			chain.AddCert(parsed)
		}
	}
	_, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: name, Intermediates: chain})
	return err == nil
}
