package settings

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

var (
	games = []string{string(tunnel.UDP), string(tunnel.TCP), string(tunnel.KCP), string(tunnel.ENet)}
	links = []string{link.KCP2K, link.QUIC}
)

// Resolve checks the settings and reads the files that they name. Its error lists every problem that it found.
func (s *Server) Resolve() (bridge.ServerConfig, error) {
	var cfg bridge.ServerConfig
	if err := errors.Join(s.Listen.check("listen", false, links...), s.Game.check("game", true, games...)); err != nil {
		return cfg, err
	}
	var common, certificate, rules error
	cfg.Config, common = s.resolve(s.Game, s.Listen)
	cfg.Certificate, certificate = s.certificate()
	cfg.Framing = tunnel.Framing{Width: s.LengthWidth, Offset: s.LengthOffset, LittleEndian: s.LengthOrder == "little", Adjust: s.LengthAdjust}
	cfg.Rules, rules = s.rules(cfg)
	return cfg, errors.Join(common, certificate, rules, oneOf("length-order", s.LengthOrder, "big", "little"), cfg.Framing.Check(),
		only(s.LengthWidth != 0, "length-width", s.Game, string(tunnel.TCP), string(tunnel.KCP)))
}

func (s *Server) rules(cfg bridge.ServerConfig) (rules []tunnel.Rule, err error) {
	plain := cfg.Framing.Width == 0
	switch {
	case len(s.Snapshots) > tunnel.MaxRules:
		return nil, fmt.Errorf("there are %d snapshots rules, and the most is %d", len(s.Snapshots), tunnel.MaxRules)
	case len(s.Snapshots) > 0 && plain && cfg.Game.Game == tunnel.TCP:
		return nil, errors.New("snapshots needs length-width for a tcp game: plain bytes have no messages that could be skipped")
	}
	for _, each := range s.Snapshots {
		rule := each.rule
		err = errors.Join(err, only(rule.HasChannel, fmt.Sprintf("the channel of snapshots rule %q", rule), s.Game, string(tunnel.ENet)))
		if rule.Plugin != "" {
			err = errors.Join(err, runnable(rule.Plugin))
		}
		if plain && cfg.Game.Game == tunnel.KCP {
			// A full segment may be the first piece of a longer write, and skipping any piece would corrupt that.
			rule.Segment = cfg.Game.KCP.Segment()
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
	if err := errors.Join(c.Listen.check("listen", false, games...), c.Server.check("server", true, links...)); err != nil {
		return cfg, err
	}
	var common, trust error
	cfg.Config, common = c.resolve(c.Listen, c.Server)
	cfg.Link.TLS, trust = c.tls()
	err := errors.Join(common, trust)
	for _, plugin := range c.Plugin {
		cfg.Plugins = append(cfg.Plugins, plugin.program)
		err = errors.Join(err, runnable(plugin.program.Path))
	}
	return cfg, err
}

func runnable(plugin string) error {
	if _, err := exec.LookPath(plugin); err != nil {
		return fmt.Errorf("plugin: %w", err)
	}
	return nil
}

func (c *Common) resolve(gameSide, linkSide Address) (bridge.Config, error) {
	cfg := bridge.Config{
		Game: game.Config{
			Game: tunnel.Game(gameSide.Scheme), Address: gameSide.HostPort,
			MaxMessage: c.MaxMessage, MaxPlayers: c.MaxPlayers, ENetChecksum: c.ENetChecksum,
		},
		Link:   link.Config{Transport: linkSide.Scheme, Address: linkSide.HostPort},
		Access: bridge.Access{Allow: prefixes(c.Allow), Deny: prefixes(c.Deny), MaxPerAddress: c.MaxPerAddress},
		Admin:  c.Admin, NoCompression: c.NoCompression,
		ReattachWindow: c.ReattachWindow.value, IdleTimeout: c.IdleTimeout.value, DrainTimeout: c.DrainTimeout.value,
	}
	var token, kcp, admin error
	cfg.Token, token = readSecret("token-file", c.TokenFile, tokenVariable)
	if cfg.Token != "" && linkSide.Scheme != link.QUIC {
		token = fmt.Errorf("a token (token-file or %s) needs a quic:// link: %s would send it in the clear", tokenVariable, linkSide.Scheme)
	}
	if gameSide.Scheme == string(tunnel.KCP) {
		cfg.Game.KCP, kcp = c.kcp()
	} else {
		kcp = only(c.KCPDataShards != 0 || c.KCPCipher != game.CipherOff || c.KCPKeyFile != "", "a kcp- setting", gameSide, string(tunnel.KCP))
	}
	if _, _, err := splitHostPort(c.Admin); c.Admin != "" && err != nil {
		admin = fmt.Errorf("admin: %w", err)
	}
	return cfg, errors.Join(token, kcp, admin,
		only(c.ENetChecksum, "enet-checksum", gameSide, string(tunnel.ENet)),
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

func (c *Common) kcp() (game.KCPConfig, error) {
	k := game.KCPConfig{
		DataShards: c.KCPDataShards, ParityShards: c.KCPParityShards, Cipher: c.KCPCipher,
		MTU: c.KCPMTU, SendWindow: c.KCPSendWindow, ReceiveWindow: c.KCPReceiveWindow,
	}
	digits, err := readSecret("kcp-key-file", c.KCPKeyFile, kcpKeyVariable)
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
	return k, errors.Join(k.Check(),
		within("kcp-data-shards", k.DataShards, 0, 255), within("kcp-parity-shards", k.ParityShards, 0, 255),
		within("kcp-mtu", k.MTU, 128, 1500),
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
