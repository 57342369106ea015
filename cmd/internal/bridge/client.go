package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// joinWait covers the link's handshake and the server's wait for the game.
	joinWait = gameDialWait + 10*time.Second
	// breakAfter is the silence that counts as a break: two of deltamw's keep-alives, and some delay.
	breakAfter = 2500 * time.Millisecond
	// redialWait bounds one attempt to re-attach, because a handshake's repeats grow ever further apart.
	redialWait = 3 * time.Second

	// causeUnreachable is a refusal that no server gave.
	causeUnreachable = "unreachable"
)

// Client stands beside a game's clients, and opens a link for each of them.
type Client struct {
	node
	listener game.Listener
}

// NewClient starts a client. It does not dial before a game connects. The caller must close it.
func NewClient(cfg ClientConfig, log *slog.Logger) (*Client, error) {
	c := new(Client)
	if err := c.open(cfg.Config, cfg.Plugins, log); err != nil {
		return nil, err
	}
	var err error
	c.listener, err = game.Listen(c.cfg.Game)
	if err != nil {
		c.close(func() {})
		return nil, fmt.Errorf("cannot listen on %s://%s: %w", cfg.Game.Game, cfg.Game.Address, err)
	}
	log.Info("listening", "addr", string(cfg.Game.Game)+"://"+c.Addr().String(), "server", c.server())
	if !hostOf(c.Addr()).IsLoopback() && len(cfg.Access.Allow) == 0 {
		log.Warn("other machines can play through this bridge; listen on 127.0.0.1 or set allow, unless that is meant")
	}
	// Accept ends only when the listener closes, which is after the sessions.
	c.serve(c.accept, c.listener.Ignored)
	return c, nil
}

// Addr returns the address that games connect to.
func (c *Client) Addr() net.Addr { return c.listener.Addr() }

// Close ends every session, tells both its sides, and waits for all that the client started.
func (c *Client) Close() { c.close(c.listener.Close) }

func (c *Client) server() string { return c.cfg.Link.Transport + "://" + c.cfg.Link.Address }

func (c *Client) accept() {
	for {
		player, opening, err := c.listener.Accept()
		if err != nil {
			return
		}
		serve := func() {
			if err := c.join(player, opening); err != nil {
				c.refuse(player, err)
			}
		}
		if !c.spawn(serve) {
			c.background.Go(func() { player.Close(0) })
		}
	}
}

// join serves a player. It returns an error only if no session began.
func (c *Client) join(player game.Conn, opening game.Opening) error {
	if err := c.cfg.Access.screen(player.RemoteAddr()); err != nil {
		return err
	}
	leave, err := c.seat(player.RemoteAddr())
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithTimeout(c.alive, joinWait)
	channel, welcome, err := link.Open(ctx, c.cfg.Link,
		link.Hello{Token: c.cfg.Token, Game: c.cfg.Game.Game, Channels: uint8(opening.Channels), Data: opening.Data})
	cancel()
	if err != nil {
		return c.explain(err)
	}
	matched := c.hosts.match(welcome.Plugins)
	s, err := c.newSession(player, channel, terms{welcome: welcome, codecs: tunnel.ClientConfig(), plugins: matched})
	if err != nil {
		_ = channel.Close()
		return err
	}
	s.log.Info("player joined", "player", player.RemoteAddr().String())
	for rule, identity := range welcome.Plugins {
		if identity != "" && matched[rule] == nil {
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
	heardAt, packets := time.Now(), uint64(0)
	for {
		select {
		case <-s.conn.Done():
			return
		case <-ticker.C:
		}
		if count := s.conn.Stats().ReceivedPackets; count != packets {
			heardAt = time.Now()
			packets = count
		}
		if time.Since(heardAt) < breakAfter {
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
		s.log.Info("player re-attached", "break", time.Since(heardAt).Round(time.Millisecond).String())
		heardAt = time.Now()
	}
}

func (c *Client) reattach(s *session, secret string) error {
	ctx, cancel := context.WithTimeout(c.alive, redialWait)
	defer cancel()
	channel, _, err := link.Open(ctx, c.cfg.Link, link.Hello{Resume: secret})
	if err != nil {
		return err
	}
	return s.attach(channel)
}
