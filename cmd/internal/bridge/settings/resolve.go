package settings

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/plugins"
)

var (
	games = []string{string(tunnel.UDP), string(tunnel.TCP), string(tunnel.KCP), string(tunnel.ENet)}
	links = []string{link.KCP2K, link.QUIC}
)

// Resolve checks the settings and reads the files that they name. Its error lists every problem that it found.
func (s *Server) Resolve() (bridge.ServerConfig, error) {
	cfg := bridge.ServerConfig{Handover: string(s.Handover), QueryTimeout: s.QueryTimeout.value}
	if err := errors.Join(s.Listen.check("listen", false, links...), s.Game.check("game", true)); err != nil {
		return cfg, err
	}
	var common, certificate, rules, sources error
	cfg.Config, common = s.resolve(s.Game, s.Listen)
	cfg.Certificate, certificate = s.certificate()
	framing := s.frame(&cfg.Games[0])
	cfg.Rules, rules = s.rules(cfg.Games[0])
	for i := range cfg.Games {
		sources = cmp.Or(sources, s.chooseSource(&cfg.Games[i]))
	}
	_, _, public := s.public()
	return cfg, errors.Join(common, certificate, framing, rules, sources, public, s.checkInviteFile(), cfg.CheckLoop(),
		within("query-timeout", cfg.QueryTimeout, 0, time.Minute))
}

// frame gives a game the length- settings.
func (s *Server) frame(g *game.Config) error {
	g.Framing = tunnel.Framing{Width: s.LengthWidth, Offset: s.LengthOffset, LittleEndian: s.LengthOrder == "little", Adjust: s.LengthAdjust}
	g.Greeting = s.LengthSkip
	if s.LengthSkip != 0 && s.LengthWidth == 0 {
		return errors.New("length-skip needs a length-width")
	}
	return errors.Join(oneOf("length-order", s.LengthOrder, "big", "little"), g.Framing.Check(), within("length-skip", s.LengthSkip, 0, 1<<20),
		only(s.LengthWidth != 0, "length-width", s.Game[0], string(tunnel.TCP), string(tunnel.KCP)))
}

// chooseSource gives a game the player-address setting.
func (s *Server) chooseSource(g *game.Config) error {
	const auto = "auto"
	g.Source = game.Source(s.PlayerAddress)
	address := Address{Scheme: string(g.Game), HostPort: g.Address}
	numeric, _ := netip.ParseAddrPort(g.Address)
	onLoopback := numeric.Addr().Is4() && numeric.Addr().IsLoopback()
	switch g.Source {
	case auto:
		g.Source = game.Shared
		if onLoopback && game.HasStandIns {
			g.Source = game.Loopback
		}
	case game.Loopback:
		if !onLoopback {
			return fmt.Errorf("player-address loopback needs the game at 127.0.0.1, not at %v", address)
		}
	case game.Real:
		if !numeric.IsValid() {
			return fmt.Errorf("player-address real needs the game's IP address, not the name in %v", address)
		}
	case game.ProxyV1:
		return only(true, "player-address proxy-v1", address, string(tunnel.TCP))
	case game.ProxyV2:
		return only(true, "player-address proxy-v2", address, string(tunnel.TCP), string(tunnel.UDP))
	}
	return oneOf("player-address", s.PlayerAddress, auto,
		string(game.Loopback), string(game.Real), string(game.ProxyV1), string(game.ProxyV2), string(game.Shared))
}

func (s *Server) rules(g game.Config) (rules []tunnel.Rule, err error) {
	plain := g.Framing.Width == 0
	switch {
	case len(s.Snapshots) > tunnel.MaxRules:
		return nil, fmt.Errorf("there are %d snapshots rules, and the most is %d", len(s.Snapshots), tunnel.MaxRules)
	case len(s.Snapshots) > 0 && plain && g.Game == tunnel.TCP:
		return nil, errors.New("snapshots needs length-width for a tcp game: plain bytes have no messages that could be skipped")
	}
	for _, each := range s.Snapshots {
		rule := each.rule
		err = errors.Join(err, only(rule.HasChannel, fmt.Sprintf("the channel of snapshots rule %q", rule), s.Game[0], string(tunnel.ENet)))
		if rule.Plugin != "" {
			err = errors.Join(err, runnable(rule.Plugin))
		}
		if plain && g.Game == tunnel.KCP {
			// A full segment may be the first piece of a longer write, and skipping any piece would corrupt that.
			rule.Segment = g.KCP.Segment()
			whole := rule.Segment - 1
			rule.MaxSize = min(cmp.Or(rule.MaxSize, whole), whole)
			if rule.MinSize > whole {
				err = errors.Join(err, fmt.Errorf("snapshots rule %q needs length-width: kcp-go cuts messages of over %d bytes", each.rule, whole))
			}
		}
		rules = append(rules, rule)
	}
	return rules, err
}

// Resolve checks the settings and reads the files that they name. Its error lists every problem that it found.
func (c *Client) Resolve() (bridge.ClientConfig, error) {
	var cfg bridge.ClientConfig
	if err := errors.Join(c.Listen.check("listen", false), c.Server.check("server", true, links...)); err != nil {
		return cfg, err
	}
	var common, trust, programs error
	cfg.Config, common = c.resolve(c.Listen, c.Server)
	cfg.Link.TLS, trust = c.tls()
	cfg.Plugins, programs = c.programs()
	cfg.AnyPort = c.invited != nil && slices.Equal(c.Listen, c.invited.games)
	return cfg, errors.Join(common, trust, programs, cfg.CheckLoop())
}

func (c *Client) programs() (all []plugins.Program, err error) {
	if len(c.PluginSHA256) > 0 && len(c.PluginSHA256) != len(c.Plugin) {
		return nil, fmt.Errorf("plugin-sha256 needs one hash for each plugin, and there are %d for %d", len(c.PluginSHA256), len(c.Plugin))
	}
	for i, plugin := range c.Plugin {
		program := plugin.program
		if len(c.PluginSHA256) > 0 {
			var malformed error
			program.SHA256, malformed = tunnel.ParseSHA256(strings.TrimSpace(c.PluginSHA256[i]))
			err = errors.Join(err, malformed)
		}
		err = errors.Join(err, runnable(program.Path))
		all = append(all, program)
	}
	return all, err
}

func runnable(plugin string) error {
	if _, err := exec.LookPath(plugin); err != nil {
		return fmt.Errorf("plugin: %w", err)
	}
	return nil
}

func (c *Common) resolve(gameSide Addresses, linkSide Address) (bridge.Config, error) {
	cfg := bridge.Config{
		Link:   link.Config{Transport: linkSide.Scheme, Address: linkSide.HostPort},
		Access: bridge.Access{Allow: prefixes(c.Allow), Deny: prefixes(c.Deny), MaxPlayers: c.MaxPlayers, MaxPerAddress: c.MaxPerAddress},
		Admin:  c.Admin, NoCompression: c.NoCompression, MaxMemory: c.MaxMemory.bytes,
		ReattachWindow: c.ReattachWindow.value, IdleTimeout: c.IdleTimeout.value, DrainTimeout: c.DrainTimeout.value,
	}
	var token, kcp, admin, memory error
	cfg.Token, token = c.token()
	if cfg.Token != "" && linkSide.Scheme != link.QUIC {
		token = fmt.Errorf("a token (token-file or %s) needs a quic:// link: %s would send it in the clear", tokenVariable, linkSide.Scheme)
	}
	var kcpConfig game.KCPConfig
	if nearest := gameSide.speaking(tunnel.KCP); nearest.Scheme == string(tunnel.KCP) {
		kcpConfig, kcp = c.kcp()
	} else {
		kcp = only(c.KCPDataShards != 0 || c.KCPCipher != game.CipherOff || c.KCPKeyFile != "", "a kcp- setting", nearest, string(tunnel.KCP))
	}
	for _, a := range gameSide {
		cfg.Games = append(cfg.Games, game.Config{
			Game: tunnel.Game(a.Scheme), Address: a.HostPort,
			MaxMessage: c.MaxMessage, MaxPlayers: c.MaxPlayers, KCP: kcpConfig, ENetChecksum: c.ENetChecksum,
		})
	}
	if _, _, err := splitHostPort(c.Admin); c.Admin != "" && err != nil {
		admin = fmt.Errorf("admin: %w", err)
	}
	if least := leastMemory(c.MaxMessage); cfg.MaxMemory != 0 && cfg.MaxMemory < least {
		memory = fmt.Errorf("max-memory must be at least %dMiB, to hold one session's messages of max-message", least>>20)
	}
	return cfg, errors.Join(token, kcp, admin, memory,
		only(c.ENetChecksum, "enet-checksum", gameSide.speaking(tunnel.ENet), string(tunnel.ENet)),
		within("max-players", c.MaxPlayers, 1, 1_000_000),
		within("max-per-address", c.MaxPerAddress, 0, 1_000_000),
		// Any datagram must fit, and deltamw's memory must hold several messages.
		within("max-message", c.MaxMessage, 64<<10, 4<<20),
		within("idle-timeout", c.IdleTimeout.value, time.Second, 24*time.Hour),
		// A client needs 3 s to notice a break.
		within("reattach-window", c.ReattachWindow.value, 4*time.Second, time.Hour),
		within("drain-timeout", c.DrainTimeout.value, 0, 24*time.Hour),
		oneOf("log-level", c.LogLevel, "debug", "info", "warn", "error"),
		oneOf("log-format", c.LogFormat, "text", "json"))
}

func leastMemory(maxMessage int) int64 { return max(8<<20, 8*int64(maxMessage)) }

func (c *Common) token() (string, error) {
	if c.invited != nil && c.TokenFile == "" {
		return c.invited.token, nil
	}
	return readSecret("token-file", c.TokenFile, tokenVariable)
}

func (c *Common) kcpKey() (string, error) {
	if c.invited != nil && c.KCPKeyFile == "" {
		return c.invited.kcpKey, nil
	}
	return readSecret("kcp-key-file", c.KCPKeyFile, kcpKeyVariable)
}

func (c *Common) kcp() (game.KCPConfig, error) {
	k := game.KCPConfig{
		DataShards: c.KCPDataShards, ParityShards: c.KCPParityShards, Cipher: c.KCPCipher,
		MTU: c.KCPMTU, SendWindow: c.KCPSendWindow, ReceiveWindow: c.KCPReceiveWindow,
	}
	digits, err := c.kcpKey()
	if err != nil {
		return k, err
	}
	k.Key, err = hex.DecodeString(strings.TrimPrefix(strings.ReplaceAll(digits, " ", ""), "0x"))
	if err != nil {
		return k, errors.New("the KCP key is not pairs of hexadecimal digits: give the bytes that the game passes to kcp-go, after any key derivation")
	}
	if len(c.KCPNoDelay) != len(k.NoDelay) {
		return k, fmt.Errorf("kcp-nodelay has %d numbers, and SetNoDelay takes four, as in 1,10,2,1", len(c.KCPNoDelay))
	}
	k.NoDelay = [4]int(c.KCPNoDelay)
	if k.MTU > game.LargestMTU {
		// Since v5.7, kcp-go lowers the game's own MTU in the same way.
		k.MTU = game.LargestMTU
		c.warnings = append(c.warnings, fmt.Sprintf("kcp-mtu is %d, and kcp:// takes datagrams of at most %d bytes; "+
			"if the game's kcp-go is older than v5.7, use udp:// at both ends, without the kcp- settings", c.KCPMTU, game.LargestMTU))
	}
	return k, errors.Join(k.Check(),
		within("kcp-data-shards", k.DataShards, 0, 255), within("kcp-parity-shards", k.ParityShards, 0, 255),
		within("kcp-mtu", c.KCPMTU, 128, 1500),
		within("kcp-send-window", k.SendWindow, 1, 32768), within("kcp-receive-window", k.ReceiveWindow, 1, 32768))
}

func within[T int | time.Duration](name string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v, outside %v to %v", name, value, least, most)
	}
	return nil
}

func oneOf(name, value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%s is %q, not one of %s", name, value, strings.Join(choices, ", "))
	}
	return nil
}

// only refuses a setting that is given where it would do nothing.
func only(given bool, name string, address Address, schemes ...string) error {
	if given && !slices.Contains(schemes, address.Scheme) {
		return fmt.Errorf("%s is only for %s://, not for %v", name, strings.Join(schemes, ":// and "), address)
	}
	return nil
}
