package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/handover"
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
	listener transport.Listener
	policy   atomic.Pointer[policy]
	// programs are those of node.hosts. Like the listener's caps, they outlast a reload.
	programs                        []plugins.Program
	maxChannels, maxChannelsPerHost int
	flowSeed                        maphash.Seed

	// resumable finds a session by the hash of its secret, so that no lookup's timing tells of a secret.
	resumable sync.Map
	// greeted has a key for each link.Channel that is being served.
	greeted sync.Map

	// port is nil without a handover socket.
	port    *handover.Port
	retired chan struct{}
}

// NewServer starts a server. The caller must close it.
func NewServer(cfg ServerConfig, log *slog.Logger) (*Server, error) {
	s := &Server{programs: cfg.programs(), flowSeed: maphash.MakeSeed(), retired: make(chan struct{})}
	var adminSocket net.ListenConfig
	if cfg.Handover != "" {
		adminSocket.Control = handover.Share
	}
	if err := s.open(cfg.Config, s.programs, adminSocket, log); err != nil {
		return nil, err
	}
	if err := s.listen(cfg); err != nil {
		s.Close()
		return nil, err
	}
	attrs := []any{"addr", cfg.Link.Transport + "://" + s.Addr().String(), "game", cfg.urls()}
	if s.port != nil {
		attrs = append(attrs, "took_over", s.port.Inherited())
		s.background.Go(func() { s.port.Serve(s.alive, incumbent{s}) })
	}
	log.Info("listening", append(attrs, s.policy.Load().attrs()...)...)
	s.serve(s.accept, func() (uint64, error) { return link.Ignored(s.listener), errJunk })
	s.serveAdmin()
	return s, nil
}

// listen comes after all else that can fail, so that a predecessor retires only for a server that works.
func (s *Server) listen(cfg ServerConfig) error {
	inherited, err := s.inherit(&cfg)
	if err != nil {
		return err
	}
	if err := cfg.complete(inherited); err != nil {
		return err
	}
	s.enforce(&policy{ServerConfig: cfg, plugins: s.hosts})
	s.maxChannels, s.maxChannelsPerHost = channelCaps(cfg.Access.MaxPlayers, cfg.Access.MaxPerAddress)
	cfg.Link.MaxChannels = s.maxChannels
	cfg.Link.MaxChannelsPerHost = s.maxChannelsPerHost
	cfg.Link.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.policy.Load().Certificate, nil }}
	s.listener, err = link.Listen(cfg.Link)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", cfg.Link.URL(), err)
	}
	if s.port == nil {
		return nil
	}
	return s.port.Complete()
}

// channelCaps bounds the channels, which need no token or place. A player who re-attaches has two for a moment.
func channelCaps(maxPlayers, maxPerAddress int) (total, perHost int) {
	perHost = min(cmp.Or(2*maxPerAddress, defaultForLoopback), 2*maxPlayers) + spareChannelsPerHost
	return 2*maxPlayers + spareHosts*perHost, perHost
}

// Addr returns the address that clients dial.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close ends every session, tells both its sides, and waits for all that the server started.
func (s *Server) Close() {
	s.close(func() {
		if s.listener != nil {
			_ = s.listener.Close()
		}
		if s.port != nil {
			s.port.Close()
		}
	})
}

func (s *Server) accept() {
	for {
		accepted, err := s.listener.Accept(s.alive)
		if err != nil {
			return
		}
		channel := accepted.(link.Channel)
		s.spawn(func() {
			s.greeted.Store(channel, nil)
			defer s.greeted.Delete(channel)
			if err := s.greet(channel); err != nil {
				s.refuse(channel, err)
			}
		})
	}
}

// greet serves a new channel. It returns an error only while it has not answered.
func (s *Server) greet(channel link.Channel) error {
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
	case hello.Resume != "" && !hello.Probe:
		// The secret stands for the token, which may have changed since.
		return s.resume(channel, hello.Resume)
	}
	p := s.policy.Load()
	if err := p.checkToken(hello.Token); err != nil {
		return err
	}
	chosen, err := p.choose(hello)
	if err != nil {
		return err
	}
	if hello.Probe {
		s.answerAndClose(channel, link.Welcome{Bridge: link.Version, Index: hello.Index})
		return nil
	}
	return s.join(channel, hello, p.termsFor(chosen, hello))
}

// choose returns the place in Games of the one that a hello asks for.
func (p *policy) choose(hello link.Hello) (int, error) {
	wanted := cmp.Or(hello.Game, p.Games[0].Game)
	var spoken []string
	for i, g := range p.Games {
		if g.Game == wanted && p.indexOf(i) == hello.Index {
			return i, nil
		}
		spoken = append(spoken, string(g.Game))
	}
	if slices.Contains(spoken, string(wanted)) {
		return 0, refusal(link.RefusedProtocol, "the client listens on more %s ports than the server has games", wanted)
	}
	return 0, refusal(link.RefusedProtocol, "the client's game speaks %.8q, and the server's %q", wanted, strings.Join(spoken, ","))
}

// termsFor returns the terms of a new session with one of Games.
func (p *policy) termsFor(chosen int, hello link.Hello) terms {
	t := terms{game: p.Games[chosen]}
	if chosen == 0 {
		t.rules = p.Rules
		t.plugins = p.plugins
	}
	t.codecs = tunnel.ServerConfig(t.rules)
	t.welcome = link.Welcome{
		Bridge: link.Version, Session: link.NewName(), Secret: rand.Text(), Game: t.game.Game, Index: hello.Index,
		Headers: tunnel.TermsFor(t.game.Game, t.rules).Headers, Plugins: t.plugins.identities(),
		Mux: hello.Mux,
	}
	if t.game.Greeting == 0 {
		// The first release's client frames what its game sends, and knows of no greeting.
		t.welcome.Framing = t.game.Framing
	}
	if hello.Flow != "" && t.game.Numeric() {
		// A query that turns out to be a player must reach the game from the same port.
		t.welcome.QueryMS = uint16(p.QueryTimeout.Milliseconds())
	}
	return t
}

func (s *Server) join(channel link.Channel, hello link.Hello, t terms) error {
	leave, err := s.seat(channel.RemoteAddr())
	if err != nil {
		return err
	}
	defer leave()
	from := game.AddrPort(channel.RemoteAddr())
	opening := game.Opening{Channels: int(hello.Channels), Data: hello.Data, Player: from, Port: flowPort(s.flowSeed, from.Addr(), hello.Flow)}
	t.game.Stopping = s.alive.Done()
	ctx, cancel := context.WithTimeout(s.alive, gameDialWait)
	upstream, err := game.Dial(ctx, t.game, opening)
	cancel()
	if err != nil {
		return fmt.Errorf("cannot reach the game: %w", err)
	}
	defer upstream.Close(0)

	// A channel that fails here is one that the session will find broken.
	_ = channel.Send(transport.Reliable, link.Encode(t.welcome))
	player, err := s.newSession(upstream, channel, t, s.log.With("session", t.welcome.Session, "upstream", upstream.LocalAddr().String()))
	if err != nil {
		return err
	}
	player.traffic.earlier = link.Challenge(s.config().Link.Transport)
	player.screen = s.screen
	player.host = from.Addr()
	key := sha256.Sum256([]byte(t.welcome.Secret))
	s.resumable.Store(key, player)
	defer s.resumable.Delete(key)
	player.log.Info("player joined", "player", channel.RemoteAddr().String())
	player.run()
	return nil
}

func (s *Server) resume(channel link.Channel, secret string) error {
	found, _ := s.resumable.Load(sha256.Sum256([]byte(secret)))
	player, ok := found.(*session)
	if !ok && s.port != nil && s.port.Crowded() {
		// A refusal would end the session, whose old channel may yet recover.
		s.warnSparingly(s.log, "resume", "cannot re-attach a player, who may be the predecessor's", "player", channel.RemoteAddr().String())
		_ = channel.Close()
		return nil
	}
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
	refused, ok := errors.AsType[*link.RefusedError](err)
	if !ok {
		refused = refusal(link.RefusedGame, "the server bridge cannot reach the game")
	}
	if left, ok := errors.AsType[*game.LeftError](err); ok {
		refused.Reason = "the game refused the connection"
		refused.Data = left.Data
	}
	s.noteRefusal(channel.RemoteAddr(), refused.Code, err)
	s.answerAndClose(channel, link.Welcome{Bridge: link.Version, Refused: refused.Code, Reason: refused.Reason, Data: refused.Data})
}

// answerAndClose sends a channel's last message, and gives that time to get through loss.
func (s *Server) answerAndClose(channel transport.Channel, welcome link.Welcome) {
	defer channel.Close()
	ctx, cancel := context.WithTimeout(s.alive, refusalWait)
	defer cancel()
	var discarded []byte
	err := channel.Send(transport.Reliable, link.Encode(welcome))
	for err == nil && ctx.Err() == nil {
		discarded, _, err = channel.Receive(ctx, discarded[:0])
	}
}
