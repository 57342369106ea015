package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

// DialFunc opens a new channel to the server. It must give up when ctx ends, but a channel
// that it has returned must outlive ctx. Calls may overlap, since a new attempt does not
// wait for a slow one.
type DialFunc func(ctx context.Context) (transport.Channel, error)

// Dial opens a session with a [Listener], and returns once the handshake is done. It tries
// until ctx ends or Config.Window has passed. The session outlives ctx, and calls dial again
// after each break.
func Dial(ctx context.Context, dial DialFunc, config Config) (*Session, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	if dial == nil {
		return nil, fmt.Errorf("%w: session.Dial needs a function that dials", deltamw.ErrConfig)
	}
	ctx, cancel := context.WithTimeout(ctx, config.Window)
	defer cancel()
	c := &client{dialer: dialer{dial: dial}}
	first, err := c.connect(ctx)
	if err == nil {
		c.session, err = open(first, config)
	}
	if err != nil {
		c.attempts.Wait()
		return nil, err
	}
	c.session.watcher.Go(func() { c.watch(first) })
	if err := c.session.Handshake(ctx); err != nil {
		c.session.Close()
		return nil, err
	}
	return c.session, nil
}

// client is the part of a Session that dials again.
type client struct {
	dialer
	session *Session
	// established says that the server is known to have made the session.
	established bool
}

func (c *client) watch(current *link) {
	s := c.session
	defer s.release()
	defer c.attempts.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	s.workers.Go(func() {
		<-s.Done()
		cancel()
	})
	defer func() { <-ctx.Done() }()
	for {
		<-current.alive.Done()
		if isBreak := s.noteBreak(context.Cause(current.alive)); !isBreak {
			return
		}
		c.noteBreak(current)
		var err error
		current, err = c.resume(ctx)
		if err == nil {
			err = s.attach(current)
		}
		if err != nil {
			s.fail(err)
			return
		}
	}
}

func (c *client) noteBreak(broken *link) {
	c.established = c.established || broken.heard.Load()
	c.forgive(broken.started)
}

func (c *client) resume(ctx context.Context) (*link, error) {
	next, err := c.connect(ctx)
	if errors.Is(err, ErrRefused) && !c.established {
		// The first link broke before the server could make a session of it.
		c.token = token{}
		return c.connect(ctx)
	}
	return next, err
}
