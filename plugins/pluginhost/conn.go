package pluginhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/fanout"
	"github.com/tickdelta/tickdelta/transport"
)

// Conn is a [deltamw.Conn] with one stream that goes through a plugin. Its other
// streams work as usual. Every method may be called from any goroutine.
//
// A Conn may be a member of a [deltamw.Room], whose states then go through the
// plugin once for each member. A [Room] needs one call for all of them.
// Progress and Codec are for the other streams: [Link.Stats] has the plugin's.
type Conn struct {
	*deltamw.Conn
	roomDetour
	link *Link

	// reports holds the peer's newest report. It comes by the Install hook, as a
	// game that only publishes may never call Receive.
	reports chan deltamw.Message
	stopped chan struct{}

	// turn is held by the one caller of Receive that reads the connection.
	turn chan struct{}
	// held is an error that waits behind the snapshots which came before it. turn guards it.
	held error

	mu        sync.Mutex
	interrupt context.CancelFunc
}

// roomDetour is embedded under a name that is not exported.
type roomDetour = fanout.Detour

// Wrap is [deltamw.Wrap], with the plugin on a stream as by [Host.Configure].
// Config.Install sees none of that stream's snapshots, since they are acked
// before they are joined.
func (h *Host) Wrap(channel transport.Channel, config deltamw.Config, stream deltamw.StreamID) (*Conn, error) {
	c := &Conn{reports: make(chan deltamw.Message, 1), stopped: make(chan struct{}), turn: make(chan struct{}, 1)}
	c.link = h.NewLink(nil, stream, c.wake)
	config.Install = c.install(config.Install)
	conn, err := deltamw.Wrap(channel, h.Configure(config, stream))
	if err != nil {
		return nil, err
	}
	c.Conn = conn
	c.link.conn = conn
	c.roomDetour = fanout.NewDetour(c.publishForRoom)
	go c.followReports()
	return c, nil
}

func (c *Conn) install(game func(deltamw.Message) error) func(deltamw.Message) error {
	return func(m deltamw.Message) error {
		switch {
		case c.isReport(m):
			select {
			case <-c.reports:
			default:
			}
			m.Bytes = bytes.Clone(m.Bytes)
			c.reports <- m // The connection's lock makes this the only sender.
		case game != nil && !c.link.takes(m):
			return game(m)
		}
		return nil
	}
}

func (c *Conn) isReport(m deltamw.Message) bool {
	return c.link.takes(m) && m.Stream == c.link.stream+reportOffset
}

func (c *Conn) followReports() {
	defer close(c.stopped)
	for {
		select {
		case m := <-c.reports:
			c.link.Handle(m)
		case <-c.Done():
			return
		}
	}
}

// Link returns the plugin's stream, for its figures and for [Room.Join]. The
// Conn calls its Handle and Take.
func (c *Conn) Link() *Link { return c.link }

// Publish is [deltamw.Conn.Publish], and for the plugin's stream [Link.Publish].
func (c *Conn) Publish(stream deltamw.StreamID, tick uint32, state []byte) error {
	switch {
	case stream == c.link.stream:
		return c.link.Publish(tick, state)
	case c.link.owns(stream):
		return c.reserved(stream)
	}
	return c.Conn.Publish(stream, tick, state)
}

// publishForRoom takes what a deltamw.Room publishes on the plugin's streams.
func (c *Conn) publishForRoom(id uint16, tick uint32, state []byte) (taken bool, err error) {
	stream := deltamw.StreamID(id)
	if stream != c.link.stream && !c.link.owns(stream) {
		return false, nil
	}
	return true, c.Publish(stream, tick, state)
}

// Post is [deltamw.Conn.Post], for the streams that are not the plugin's.
func (c *Conn) Post(stream deltamw.StreamID, tick uint32, datagram []byte) error {
	if err := c.reserved(stream); err != nil {
		return err
	}
	return c.Conn.Post(stream, tick, datagram)
}

// Send is [deltamw.Conn.Send], for the streams that are not the plugin's.
func (c *Conn) Send(stream deltamw.StreamID, message []byte) error {
	if err := c.reserved(stream); err != nil {
		return err
	}
	return c.Conn.Send(stream, message)
}

// SendAt is [deltamw.Conn.SendAt], for the streams that are not the plugin's.
func (c *Conn) SendAt(stream deltamw.StreamID, tick uint32, message []byte) error {
	if err := c.reserved(stream); err != nil {
		return err
	}
	return c.Conn.SendAt(stream, tick, message)
}

// SendContext is [deltamw.Conn.SendContext], for the streams that are not the plugin's.
func (c *Conn) SendContext(ctx context.Context, stream deltamw.StreamID, message []byte) error {
	if err := c.reserved(stream); err != nil {
		return err
	}
	return c.Conn.SendContext(ctx, stream, message)
}

func (c *Conn) reserved(stream deltamw.StreamID) error {
	if first := c.link.stream; stream == first || c.link.owns(stream) {
		return fmt.Errorf("stream %d: the plugin serves Publish on stream %d, and takes the next two ids: %w", stream, first, deltamw.ErrDelivery)
	}
	return nil
}

// Reset is [deltamw.Conn.Reset]: it opens a new epoch on a stream.
func (c *Conn) Reset(stream deltamw.StreamID) {
	if stream == c.link.stream {
		c.link.Reset()
	} else {
		c.Conn.Reset(stream)
	}
}

// CloseStream is [deltamw.Conn.CloseStream]. The plugin's stream may be published on again.
func (c *Conn) CloseStream(stream deltamw.StreamID) {
	switch {
	case stream == c.link.stream:
		c.link.closeStream()
	case !c.link.owns(stream):
		c.Conn.CloseStream(stream)
	}
}

// Flush is [deltamw.Conn.Flush], which first waits for the snapshots that are with the plugin.
func (c *Conn) Flush(ctx context.Context) error {
	if err := c.link.Settle(ctx); err != nil {
		return err
	}
	return c.Conn.Flush(ctx)
}

// Receive is [deltamw.Conn.Receive]. The plugin's stream yields the game's own bytes.
func (c *Conn) Receive(ctx context.Context) (deltamw.Message, error) {
	// The first attempt lets a game poll with a context that has ended.
	select {
	case c.turn <- struct{}{}:
	default:
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return deltamw.Message{}, ctx.Err()
		}
	}
	defer func() { <-c.turn }()
	for {
		m, ok, err := c.next(ctx)
		if ok || err != nil {
			return m, err
		}
	}
}

// next takes one step towards a message for the game.
func (c *Conn) next(ctx context.Context) (m deltamw.Message, ok bool, err error) {
	if c.held != nil {
		if err := c.link.Settle(ctx); err != nil {
			return m, false, err
		}
	}
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mu.Lock()
	c.interrupt = cancel
	c.mu.Unlock()
	m, ok = c.link.Take()
	if ok {
		return m, true, nil
	}
	if held := c.held; held != nil {
		c.held = nil
		return m, false, held
	}
	m, err = c.Conn.Receive(wait)
	switch {
	case err == nil && c.isReport(m):
		return m, false, nil
	case err == nil:
		handled := c.link.Handle(m)
		return m, !handled, nil
	case !errors.Is(err, wait.Err()) || errors.Is(err, deltamw.ErrDetached) || errors.Is(err, deltamw.ErrClosed):
		c.held = err
		return m, false, nil
	}
	return m, false, ctx.Err()
}

func (c *Conn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupt != nil {
		c.interrupt()
	}
}

// Close is [deltamw.Conn.Close]. The Host goes on.
func (c *Conn) Close() error { return c.CloseWith("") }

// CloseWith is [deltamw.Conn.CloseWith]. The Host goes on.
func (c *Conn) CloseWith(reason string) error {
	err := c.Conn.CloseWith(reason)
	<-c.stopped
	return err
}
