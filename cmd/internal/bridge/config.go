// Package bridge carries an unmodified game's traffic over tickdelta. A [Server]
// stands beside the game's server and a [Client] beside its players; each player
// has a link of their own between the two, and a connection of their own to the game.
//
// The packages below this one are its parts: game and link are its two sides,
// tunnel is what happens between them, and settings is what an operator writes.
package bridge

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/plugins"
)

// Config is what both ends have. Package settings makes and checks one.
type Config struct {
	// Games are those that a server dials, or that a client stands in for. There is at least one.
	Games []game.Config
	Link  link.Config
	// Token is what a server demands and a client presents. It may be empty.
	Token  string
	Access Access
	// Admin is the address of the HTTP listener, or empty for none.
	Admin         string
	NoCompression bool
	// MaxMemory bounds the baselines, models and queues of all sessions together. Zero is no bound.
	MaxMemory int64
	// ReattachWindow is the longest break in the link that a session outlives.
	ReattachWindow time.Duration
	// IdleTimeout ends a UDP or KCP session that has had no message either way for so long.
	IdleTimeout time.Duration
	// DrainTimeout is how long Drain waits for players to leave.
	DrainTimeout time.Duration
}

// ServerConfig is the Config of a [Server].
type ServerConfig struct {
	Config
	// Rules are for the first of Games.
	Rules []tunnel.Rule
	// QueryTimeout ends a UDP session that has been silent for so long, and has had at most QueryDatagrams. Zero is never.
	QueryTimeout time.Duration
	// Handover is the path of the Unix socket by which one process takes over from another, or empty.
	Handover string
	// Certificate is for QUIC. If it is nil, the server makes one.
	Certificate *tls.Certificate
}

// ClientConfig is the Config of a [Client].
type ClientConfig struct {
	Config
	// Plugins are used for the server's rules that have the same.
	Plugins []plugins.Program
	// AnyPort lets the client move its Games to other ports if theirs are taken.
	AnyPort bool
}

// Access says who may play.
type Access struct {
	// Deny wins over Allow. An empty Allow allows everyone.
	Allow, Deny []netip.Prefix
	MaxPlayers  int
	// MaxPerAddress caps the players of one IPv4 address or IPv6 /64. Zero is the default.
	MaxPerAddress int
}

// The default of MaxPerAddress fits a LAN party behind one router. Loopback is the operator's own load test.
const (
	defaultPerAddress  = 32
	defaultForLoopback = 256
)

func hostOf(remote net.Addr) netip.Addr { return game.AddrPort(remote).Addr() }

// screen applies the allow and deny lists.
func (a Access) screen(remote net.Addr) error {
	addr := hostOf(remote)
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(a.Deny, holds) || len(a.Allow) > 0 && !slices.ContainsFunc(a.Allow, holds) {
		return refusal(link.RefusedDenied, "the address %v is not allowed", addr)
	}
	return nil
}

// limit returns how many players an address may have.
func (a Access) limit(addr netip.Addr) int {
	if addr.IsLoopback() {
		return cmp.Or(a.MaxPerAddress, defaultForLoopback)
	}
	return cmp.Or(a.MaxPerAddress, defaultPerAddress)
}

// protocol completes the codecs of one end with its limits.
func (c *Config) protocol(g game.Config, codecs deltamw.Config) deltamw.Config {
	if c.NoCompression {
		codecs = deltamw.Config{Codecs: []codec.Codec{codec.Raw()}}
	}
	largest := g.MaxMessage
	if g.Game == tunnel.UDP {
		largest = game.MaxDatagram
	}
	codecs.Limits = deltamw.Limits{Snapshot: largest + tunnel.MaxHeader, Silence: c.ReattachWindow}
	// The link's transport has keep-alives, and the session listens for those.
	codecs.Watched = true
	return codecs
}

// indexOf returns how many games of the same protocol come before the ith.
func (c *Config) indexOf(i int) (index int) {
	for _, earlier := range c.Games[:i] {
		if earlier.Game == c.Games[i].Game {
			index++
		}
	}
	return index
}

// urls returns the games' addresses as the settings have them.
func (c *Config) urls() string {
	var urls []string
	for _, g := range c.Games {
		urls = append(urls, g.URL())
	}
	return strings.Join(urls, ",")
}
