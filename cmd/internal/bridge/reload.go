package bridge

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/plugins"
)

// policy is a server's settings at one time. A reload makes a new one, and a policy itself never changes.
type policy struct {
	ServerConfig
	// plugins has an entry for each of Rules.
	plugins hosts
}

// complete gives a QUIC server a certificate. Without one of its own it keeps the present, since clients have pinned that.
func (c *ServerConfig) complete(present *tls.Certificate) (err error) {
	for _, g := range c.Games {
		if err := game.CheckSource(g); err != nil {
			return err
		}
	}
	c.Certificate = cmp.Or(c.Certificate, present)
	if c.Certificate == nil && c.Link.Transport == link.QUIC {
		c.Certificate, err = link.TemporaryCertificate()
	}
	return err
}

// programs returns each rule's plugin, which has no path where a rule has none.
func (c *ServerConfig) programs() (programs []plugins.Program) {
	for _, rule := range c.Rules {
		programs = append(programs, plugins.Program{Path: rule.Plugin, Args: rule.PluginArgs, SHA256: rule.PluginSHA256})
	}
	return programs
}

func (p *policy) attrs() []any {
	if p.Certificate == nil {
		return nil
	}
	return []any{"pin", link.PinOf(p.Certificate.Leaf).String(), "token_required", p.Token != ""}
}

func (p *policy) checkToken(presented string) error {
	// Hashing first keeps the token's length out of the timing too.
	want := sha256.Sum256([]byte(p.Token))
	got := sha256.Sum256([]byte(presented))
	switch {
	case p.Token == "" || subtle.ConstantTimeCompare(want[:], got[:]) == 1:
		return nil
	case presented == "":
		return refusal(link.RefusedToken, "the server needs a token, and the client has none")
	}
	return refusal(link.RefusedToken, "wrong token")
}

func (s *Server) screen(remote net.Addr) error { return s.config().Access.screen(remote) }

// Config returns the settings in force, with the certificate that the server may have made.
func (s *Server) Config() ServerConfig { return s.policy.Load().ServerConfig }

func (s *Server) enforce(p *policy) {
	s.policy.Store(p)
	s.settings.Store(&p.Config)
}

// Reload takes all of cfg that can change while the server runs, and logs what
// cannot. Players who are no longer allowed leave within a second. The others
// keep their game, rules and codecs.
func (s *Server) Reload(cfg ServerConfig) error {
	old := s.policy.Load()
	if cfg.Link.Transport != old.Link.Transport {
		return fmt.Errorf("changing from %s to %s takes a restart", old.Link.Transport, cfg.Link.Transport)
	}
	var fixed []string
	keep(&fixed, "listen", &cfg.Link.Address, old.Link.Address)
	keep(&fixed, "admin", &cfg.Admin, old.Admin)
	keep(&fixed, "handover", &cfg.Handover, old.Handover)
	keep(&fixed, "no-compression", &cfg.NoCompression, old.NoCompression)
	keep(&fixed, "max-memory", &cfg.MaxMemory, old.MaxMemory)
	if cfg.Access.MaxPlayers > s.maxChannels || cfg.Access.MaxPerAddress > s.maxChannelsPerHost {
		fixed = append(fixed, "so high a max-players or max-per-address")
	}
	if err := cfg.complete(old.Certificate); err != nil {
		return err
	}
	next := &policy{ServerConfig: cfg, plugins: make(hosts, len(cfg.Rules))}
	for rule, program := range cfg.programs() {
		running := slices.IndexFunc(s.programs, func(other plugins.Program) bool {
			return other.Path == program.Path && other.SHA256 == program.SHA256 && slices.Equal(other.Args, program.Args)
		})
		if running >= 0 && running < len(s.hosts) {
			next.plugins[rule] = s.hosts[running]
		} else if program.Path != "" && !cfg.NoCompression {
			fixed = append(fixed, "the plugin "+program.Path)
		}
	}
	s.enforce(next)
	s.log.With("allow", len(cfg.Access.Allow), "deny", len(cfg.Access.Deny)).Info("reloaded", next.attrs()...)
	if len(fixed) > 0 {
		s.log.Warn("some changes take a restart or a handover", "settings", strings.Join(fixed, ", "))
	}
	return nil
}

// keep undoes the change of a setting that takes a restart, and adds its name to a list.
func keep[T comparable](changed *[]string, name string, setting *T, present T) {
	if *setting != present {
		*changed = append(*changed, name)
		*setting = present
	}
}
