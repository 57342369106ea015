package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// joinWait covers the link's handshake and the server's wait for the game.
	joinWait = gameDialWait + 10*time.Second
	// probeWait is how long a client that starts waits for its server before it complains.
	probeWait = 4 * time.Second
	// breakAfter is the silence that counts as a break: two keep-alives, and some delay.
	breakAfter = 2500 * time.Millisecond
	// redialWait bounds one attempt to re-attach, because a handshake's repeats grow ever further apart.
	redialWait = 3 * time.Second

	// causeUnreachable is a refusal that no server gave.
	causeUnreachable = "unreachable"
)

// Client stands beside a game's clients, and opens a link for each of them.
type Client struct {
	node
	// listeners has one for each of Config.Games.
	listeners []game.Listener
	queriers  queriers
}

// NewClient starts a client. It does not dial before a game connects. The caller must close it.
func NewClient(cfg ClientConfig, log *slog.Logger) (*Client, error) {
	c := new(Client)
	if err := c.open(cfg.Config, cfg.Plugins, net.ListenConfig{}, log); err != nil {
		return nil, err
	}
	if err := c.listenAnywhere(cfg.AnyPort); err != nil {
		c.Close()
		return nil, err
	}
	for i, listener := range c.listeners {
		log.Info("listening", "addr", string(cfg.Games[i].Game)+"://"+listener.Addr().String(), "server", c.server())
		if !hostOf(listener.Addr()).IsLoopback() && len(cfg.Access.Allow) == 0 {
			log.Warn("other machines can play through this bridge; listen on 127.0.0.1 or set allow, unless that is meant")
		}
		// Accept ends only when the listener closes, which is after the sessions.
		c.serve(func() { c.accept(i) }, listener.Ignored)
	}
	c.serveAdmin()
	return c, nil
}

// listenAnywhere moves all ports by the same distance, since a game may expect its second port beside the first.
func (c *Client) listenAnywhere(anyPort bool) error {
	const attempts, step = 20, 1000
	err := c.listen(0)
	for attempt := 1; err != nil && anyPort && attempt <= attempts; attempt++ {
		if c.listen(attempt*step) == nil {
			return nil
		}
	}
	return err
}

// listen opens a listener for every game, or for none.
func (c *Client) listen(shift int) error {
	for _, g := range c.config().Games {
		g.Stopping = c.alive.Done()
		g.Address = shifted(g.Address, shift)
		listener, err := game.Listen(g)
		if err != nil {
			c.closeListeners()
			c.listeners = nil
			return fmt.Errorf("cannot listen on %s: %w", g.URL(), err)
		}
		c.listeners = append(c.listeners, listener)
	}
	return nil
}

func shifted(address string, shift int) string {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || parsed.Port() == 0 {
		return address
	}
	return netip.AddrPortFrom(parsed.Addr(), parsed.Port()+uint16(shift)).String()
}

func (c *Client) closeListeners() {
	for _, listener := range c.listeners {
		listener.Close()
	}
}

// Addr returns the first address that games connect to.
func (c *Client) Addr() net.Addr { return c.listeners[0].Addr() }

// Addrs returns one address for each of Config.Games.
func (c *Client) Addrs() (addrs []net.Addr) {
	for _, listener := range c.listeners {
		addrs = append(addrs, listener.Addr())
	}
	return addrs
}

// Close ends every session, tells both its sides, and waits for all that the client started.
func (c *Client) Close() { c.close(c.closeListeners) }

func (c *Client) server() string { return c.config().Link.URL() }

// hello returns the greeting for the ith of Config.Games.
func (c *Client) hello(i int) link.Hello {
	cfg := c.config()
	return link.Hello{Token: cfg.Token, Game: cfg.Games[i].Game, Index: cfg.indexOf(i)}
}

// Probe returns why the server would not take this client's players, or nil. The game sees nothing of it.
func (c *Client) Probe(ctx context.Context) error {
	for i := range c.listeners {
		attempt, cancel := context.WithTimeout(ctx, probeWait)
		err := link.Probe(attempt, c.config().Link, c.hello(i))
		cancel()
		if err != nil {
			return c.explain(err)
		}
	}
	return nil
}

func (c *Client) accept(i int) {
	for {
		player, opening, err := c.listeners[i].Accept()
		if err != nil {
			return
		}
		serve := func() {
			if err := c.join(i, player, opening); err != nil {
				c.refuse(player, err)
			}
		}
		if !c.spawn(serve) {
			c.background.Go(func() { player.Close(0) })
		}
	}
}

// join serves a player of the ith of Config.Games. It returns an error only if no session began.
func (c *Client) join(i int, player game.Conn, opening game.Opening) error {
	cfg := c.config()
	if err := cfg.Access.screen(player.RemoteAddr()); err != nil {
		return err
	}
	leave, err := c.seat(player.RemoteAddr())
	if err != nil {
		return err
	}
	defer leave()
	hello := c.hello(i)
	hello.Channels = uint8(opening.Channels)
	hello.Data = opening.Data
	hello.Mux = true
	socket := fmt.Sprint(i, player.RemoteAddr())
	var returning bool
	if hello.Game == tunnel.UDP {
		hello.Flow, returning = c.queriers.flow(socket)
	}
	ctx, cancel := context.WithTimeout(c.alive, joinWait)
	channel, welcome, err := link.Open(ctx, cfg.Link, hello)
	cancel()
	if err != nil {
		return c.explain(err)
	}
	t := terms{game: cfg.Games[i], welcome: welcome, codecs: tunnel.ClientConfig(), plugins: c.hosts.match(welcome.Plugins)}
	s, err := c.newSession(player, channel, t, c.log.With("session", welcome.Session))
	if err != nil {
		_ = channel.Close()
		return err
	}
	if hello.Flow != "" && !returning && welcome.QueryMS > 0 {
		s.queryTimeout = time.Duration(welcome.QueryMS) * time.Millisecond
		s.onQuery = func() { c.queriers.remember(socket, hello.Flow, cfg.IdleTimeout) }
	}
	s.log.Info("player joined", "player", player.RemoteAddr().String())
	for rule, identity := range welcome.Plugins {
		if identity != "" && t.plugins[rule] == nil {
			s.log.Info("the server's plugin would save more; give it with --plugin", "plugin", identity)
		}
	}
	var keeper sync.WaitGroup
	keeper.Go(func() { c.keepAttached(s, welcome.Secret) })
	s.run()
	keeper.Wait()
	return nil
}

// explain says what a failure to open a link means for whoever runs the client.
func (c *Client) explain(err error) error {
	if _, ok := errors.AsType[*link.RefusedError](err); ok {
		return fmt.Errorf("%s refused: %w", c.server(), err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s is not trusted (give its pin with --pin, or its authority with --ca-file): %w", c.server(), err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer came; check the host, the port, the transport and the server's firewall")
	}
	return fmt.Errorf("no link to the server bridge at %s: %w", c.server(), err)
}

func (c *Client) refuse(player game.Conn, err error) {
	refused, ok := errors.AsType[*link.RefusedError](err)
	if !ok {
		refused = &link.RefusedError{Code: causeUnreachable}
	}
	c.noteRefusal(player.RemoteAddr(), refused.Code, err)
	player.Close(refused.Data)
}

// keepAttached dials again whenever the link falls silent, until the session's
// connection is closed. The old channel stays in use meanwhile, in case it recovers.
func (c *Client) keepAttached(s *session, secret string) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	// looks counts the ticks of this silence. While the process itself stands still there are none, and the link is not to blame.
	looks := 0
	for {
		select {
		case <-s.conn.Done():
			return
		case <-ticker.C:
		}
		silence := s.traffic.silence()
		looks++
		if silence < watchInterval/2 {
			looks = 0
		}
		if silence < breakAfter || looks < int(breakAfter/watchInterval) {
			continue
		}
		err := c.reattach(s, secret)
		if _, refused := errors.AsType[*link.RefusedError](err); refused {
			s.end(ending{cause: causeLink, reason: c.explain(err)})
			_ = s.conn.Close() // a goodbye would wait in vain
			return
		} else if err != nil {
			s.log.Debug("cannot re-attach yet", "reason", err.Error())
			continue
		}
		s.log.Info("player re-attached", "break", silence.Round(time.Millisecond).String())
	}
}

func (c *Client) reattach(s *session, secret string) error {
	ctx, cancel := context.WithTimeout(c.alive, redialWait)
	defer cancel()
	channel, _, err := link.Open(ctx, c.config().Link, link.Hello{Resume: secret})
	if err != nil {
		return err
	}
	return s.attach(channel)
}
