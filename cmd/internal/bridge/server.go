package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// helloWait is how long a channel may hold a place without saying who it is.
	helloWait = 5 * time.Second
	// gameDialWait bounds connecting to the game.
	gameDialWait = 5 * time.Second
	// refusalWait keeps a channel open for a refusal to get through loss.
	refusalWait = 2 * time.Second
	// Spare channels let a full server still tell newcomers so.
	spareChannelsPerHost = 32
	// So many addresses may hold all the channels that they can, and leave the players theirs.
	spareHosts = 8
)

var errJunk = errors.New("they are not the link's protocol, or are handshakes that met a cap")

// Server stands beside a game's server. It dials that game and nothing else.
type Server struct {
	node
	rules    []tunnel.Rule
	framing  tunnel.Framing
	listener transport.Listener
	gate     atomic.Pointer[gate]

	// resumable finds a session by the hash of its secret, so that no lookup's timing tells of a secret.
	resumable sync.Map
}

// NewServer starts a server. The caller must close it.
func NewServer(cfg ServerConfig, log *slog.Logger) (*Server, error) {
	s := &Server{rules: cfg.Rules, framing: cfg.Framing}
	first, err := newGate(cfg, nil)
	if err != nil {
		return nil, err
	}
	s.gate.Store(first)
	cfg.Link.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.gate.Load().certificate, nil }}
	var programs []plugins.Program
	for _, rule := range cfg.Rules {
		programs = append(programs, plugins.Program{Path: rule.Plugin, Args: rule.PluginArgs})
	}
	if err := s.open(cfg.Config, programs, log); err != nil {
		return nil, err
	}
	cfg.Link.MaxChannels, cfg.Link.MaxChannelsPerHost = channelCaps(cfg.Game.MaxPlayers, cfg.Access.MaxPerAddress)
	s.listener, err = link.Listen(cfg.Link)
	if err != nil {
		s.close(func() {})
		return nil, fmt.Errorf("cannot listen on %s://%s: %w", cfg.Link.Transport, cfg.Link.Address, err)
	}
	attrs := []any{"addr", cfg.Link.Transport + "://" + s.Addr().String(), "game", string(cfg.Game.Game) + "://" + cfg.Game.Address}
	log.Info("listening", append(attrs, first.attrs()...)...)
	s.serve(s.accept, func() (uint64, error) { return link.Ignored(s.listener), errJunk })
	return s, nil
}

// channelCaps bounds the channels, which need no token or place. A player who re-attaches has two for a moment.
func channelCaps(maxPlayers, maxPerAddress int) (total, perHost int) {
	perHost = min(cmp.Or(2*maxPerAddress, defaultForLoopback), 2*maxPlayers) + spareChannelsPerHost
	return 2*maxPlayers + spareHosts*perHost, perHost
}

// Addr returns the address that clients dial.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close ends every session, tells both its sides, and waits for all that the server started.
func (s *Server) Close() { s.close(func() { _ = s.listener.Close() }) }

func (s *Server) accept() {
	for {
		channel, err := s.listener.Accept(s.alive)
		if err != nil {
			return
		}
		s.spawn(func() {
			if err := s.greet(channel); err != nil {
				s.refuse(channel, err)
			}
		})
	}
}

// greet serves a new channel. It returns an error only while it has not answered.
func (s *Server) greet(channel transport.Channel) error {
	if err := s.screen(channel.RemoteAddr()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.alive, helloWait)
	hello, err := link.Await[link.Hello](ctx, channel)
	cancel()
	switch {
	case errors.Is(err, link.ErrNotBridge):
		return refusal(link.RefusedProtocol, "the first message is not a bridge's hello")
	case err != nil:
		return refusal(link.RefusedProtocol, "no hello came: %v", err)
	case hello.Bridge != link.Version:
		return refusal(link.RefusedProtocol, "the client speaks version %d of the link, the server version %d", hello.Bridge, link.Version)
	case hello.Resume != "":
		// The secret stands for the token, which may have changed since.
		return s.resume(channel, hello.Resume)
	}
	if err := s.gate.Load().checkToken(hello.Token); err != nil {
		return err
	}
	if hello.Game != "" && hello.Game != s.cfg.Game.Game {
		return refusal(link.RefusedProtocol, "the client's game speaks %.8q, and the server's %q", hello.Game, s.cfg.Game.Game)
	}
	return s.join(channel, hello)
}

func (s *Server) join(channel transport.Channel, hello link.Hello) error {
	leave, err := s.seat(channel.RemoteAddr())
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithTimeout(s.alive, gameDialWait)
	upstream, err := game.Dial(ctx, s.cfg.Game, game.Opening{Channels: int(hello.Channels), Data: hello.Data})
	cancel()
	if err != nil {
		return fmt.Errorf("cannot reach the game: %w", err)
	}
	defer upstream.Close(0)

	welcome := link.Welcome{
		Bridge: link.Version, Session: rand.Text()[:10], Secret: rand.Text(),
		Game: s.cfg.Game.Game, Headers: tunnel.TermsFor(s.cfg.Game.Game, s.rules).Headers, Framing: s.framing,
		Plugins: s.hosts.identities(),
	}
	// A channel that fails here is one that the session will find broken.
	_ = channel.Send(transport.Reliable, link.Encode(welcome))
	player, err := s.newSession(upstream, channel, terms{welcome: welcome, codecs: tunnel.ServerConfig(s.rules), rules: s.rules, plugins: s.hosts})
	if err != nil {
		return err
	}
	player.screen = s.screen
	player.host = hostOf(channel.RemoteAddr())
	player.log = player.log.With("upstream", upstream.LocalAddr().String())
	key := sha256.Sum256([]byte(welcome.Secret))
	s.resumable.Store(key, player)
	defer s.resumable.Delete(key)
	player.log.Info("player joined", "player", channel.RemoteAddr().String())
	player.run()
	return nil
}

func (s *Server) resume(channel transport.Channel, secret string) error {
	found, _ := s.resumable.Load(sha256.Sum256([]byte(secret)))
	player, ok := found.(*session)
	if !ok {
		return refusal(link.RefusedSession, "the server does not know the session: it has ended, or the server was restarted")
	}
	_ = channel.Send(transport.Reliable, link.Encode(link.Welcome{Bridge: link.Version})) // as in join
	if player.attach(channel) == nil {
		player.log.Info("player re-attached", "player", channel.RemoteAddr().String())
	}
	return nil
}

// refuse answers a channel with a refusal. An error that is none is the game's,
// and its text, which names addresses behind the server, goes to the log only.
func (s *Server) refuse(channel transport.Channel, err error) {
	defer channel.Close()
	refused, ok := errors.AsType[*link.RefusedError](err)
	if !ok {
		refused = refusal(link.RefusedGame, "the server bridge cannot reach the game")
	}
	if left, ok := errors.AsType[*game.LeftError](err); ok {
		refused.Reason = "the game refused the connection"
		refused.Data = left.Data
	}
	s.noteRefusal(channel.RemoteAddr(), refused.Code, err)
	welcome := link.Welcome{Bridge: link.Version, Refused: refused.Code, Reason: refused.Reason, Data: refused.Data}
	ctx, cancel := context.WithTimeout(s.alive, refusalWait)
	defer cancel()
	var discarded []byte
	for err = channel.Send(transport.Reliable, link.Encode(welcome)); err == nil && ctx.Err() == nil; {
		discarded, _, err = channel.Receive(ctx, discarded[:0])
	}
}
