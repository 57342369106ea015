package deltamw

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// Conn is an [Endpoint] that drives itself over a [transport.Channel], with
// two goroutines. Every method may be called from any goroutine.
type Conn struct {
	end *Endpoint
	// wake asks the pump for a pass.
	wake chan struct{}
	// grace pokes a moment later, and graceRuns says that it is about to.
	grace     *time.Timer
	graceRuns atomic.Bool
	// changed wakes the callers that wait for something.
	changed signal
	// attachments hands a new channel to the pump.
	attachments chan attachment
	closing     chan struct{}
	closeOnce   sync.Once
	done        chan struct{}
	// retiring counts the old channels that are still closing.
	retiring waitgroup.Group

	// untold is why the channel ended, until Receive has said so. The Endpoint's lock guards it.
	untold error
}

type attachment struct {
	channel transport.Channel
	result  chan error
}

// Wrap starts the protocol on a channel, which the Conn owns from then on. It
// returns at once, and the handshake runs in the background. If it returns an
// error, the channel is still the caller's.
func Wrap(channel transport.Channel, config Config) (*Conn, error) {
	config.Lanes = channel.Limits()
	if err := checkLanes(config.Lanes); err != nil {
		return nil, err
	}
	end, err := NewEndpoint(config)
	if err != nil {
		return nil, err
	}
	end.Connect()
	c := &Conn{
		end:         end,
		wake:        make(chan struct{}, 1),
		attachments: make(chan attachment),
		closing:     make(chan struct{}),
		done:        make(chan struct{}),
	}
	c.grace = time.AfterFunc(time.Hour, func() {
		c.graceRuns.Store(false)
		c.poke()
	})
	c.grace.Stop()
	go c.pump(channel)
	return c, nil
}

// Handshake waits until the ends have agreed, and returns the reason if they
// cannot. Calling it is optional.
func (c *Conn) Handshake(ctx context.Context) error {
	return c.await(ctx, func(e *Endpoint) (bool, error) {
		if e.err == nil && e.session != nil && e.session.confirmedAt != 0 {
			return true, nil
		}
		if e.err == nil {
			return false, e.detached
		}
		return false, e.err
	})
}

// Publish is [Endpoint.Publish]: complete state, which may be skipped for newer. It never waits.
func (c *Conn) Publish(stream StreamID, tick uint32, state []byte) error {
	defer c.poke()
	return c.end.Publish(stream, tick, state)
}

// Post is [Endpoint.Post]: a datagram, which may be lost. It never waits.
func (c *Conn) Post(stream StreamID, tick uint32, datagram []byte) error {
	defer c.poke()
	return c.end.Post(stream, tick, datagram)
}

// Send is [Endpoint.Send]: a message that must arrive, in order. It never waits, and may return ErrQueueFull.
func (c *Conn) Send(stream StreamID, message []byte) error {
	defer c.poke()
	return c.end.Send(stream, message)
}

// SendContext is Send, but waits for room in the queue.
func (c *Conn) SendContext(ctx context.Context, stream StreamID, message []byte) error {
	defer c.poke()
	return c.await(ctx, func(e *Endpoint) (bool, error) {
		if e.err == nil && len(message) <= e.limits.Snapshot && !fitsQueue(e.outbox.cost, len(message), e.limits.QueueBytes) {
			return false, nil
		}
		err := e.submitCopy(stream, Every, 0, message)
		if errors.Is(err, ErrQueueFull) {
			return false, nil
		}
		return true, err
	})
}

// Flush waits until the peer's game has taken all that was given to Send, and
// the peer has installed the newest state of each Latest stream. It returns
// ErrPeerRestarted while an Every stream has ended that way, and the cause if
// a newest state had to be dropped, as when it exceeds the peer's limits.
func (c *Conn) Flush(ctx context.Context) error {
	return c.await(ctx, (*Endpoint).flushed)
}

// Reset is [Endpoint.Reset]: it opens a new epoch on a stream.
func (c *Conn) Reset(stream StreamID) {
	c.end.Reset(stream)
	c.poke()
}

// Receive waits for the next message, whose bytes are the caller's. Of a Latest
// stream it returns the newest snapshot.
//
// After ErrDetached and ErrPeerRestarted, each returned once for each time that
// it happens, the caller may go on or close. An error that wraps ErrClosed is
// final. Messages that arrived before any of them come first.
func (c *Conn) Receive(ctx context.Context) (Message, error) {
	var next delivered
	var untaken bool
	err := c.await(ctx, func(e *Endpoint) (ok bool, err error) {
		if b := &e.inbox; b.broken && b.popped >= b.sessionStart {
			b.broken = false
			return false, fmt.Errorf("%w: messages of Every streams may be missing", ErrPeerRestarted)
		}
		if next, ok = e.inbox.take(e); ok {
			untaken = e.inbox.arrived > e.inbox.taken
			return true, nil
		}
		if e.err != nil {
			return false, e.err
		}
		err, c.untold = c.untold, nil
		return false, err
	})
	if err != nil {
		return Message{}, err
	}
	if next.Delivery == Every {
		c.answer(untaken)
	}
	defer next.state.Release()
	next.Bytes = slices.Clone(next.Bytes)
	return next.Message, nil
}

// Reattach moves the connection to a new channel after a reconnect, and closes
// the old one. It must come within Limits.Silence of the last word from the
// peer. [Endpoint.Reattach] says how streams go on. If it returns an error, the
// channel is still the caller's.
func (c *Conn) Reattach(channel transport.Channel) error {
	a := attachment{channel: channel, result: make(chan error, 1)}
	select {
	case c.attachments <- a:
		return <-a.result
	case <-c.done:
		return c.end.Err()
	}
}

// Stats returns the connection's figures so far.
func (c *Conn) Stats() Stats { return c.end.Stats() }

// Err returns nil, or why the connection has ended: an error that wraps ErrClosed.
func (c *Conn) Err() error { return c.end.Err() }

// Done is closed once the connection has ended and its channel is closed.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close sends what the channel takes at once, tells the peer, closes the
// channel, wakes blocked callers and waits for the Conn's goroutines. To be
// sure that messages have arrived, call Flush first. Close may be called twice,
// and always returns nil.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closing) })
	<-c.done
	c.end.Close()
	return nil
}

func (c *Conn) poke() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// receiptGrace is how long an answer waits for the game to take an Every message.
const receiptGrace = time.Millisecond

// answer has the pump send acks and receipts. While Every messages are untaken
// it waits a moment, so that one packet says both that they came and that they were taken.
func (c *Conn) answer(untaken bool) {
	if !untaken {
		c.poke()
	} else if !c.graceRuns.Swap(true) {
		c.grace.Reset(receiptGrace)
	}
}

// await calls try under the Endpoint's lock, after each change, until it succeeds or fails.
func (c *Conn) await(ctx context.Context, try func(*Endpoint) (bool, error)) error {
	for {
		c.end.mu.Lock()
		ok, err := try(c.end)
		var changed <-chan struct{}
		if !ok && err == nil {
			changed = c.changed.next()
		}
		c.end.unlock()
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *Endpoint) flushed() (bool, error) {
	if e.err != nil && e.unflushed {
		return false, e.err
	}
	flushed := e.outbox.queue.Len() == 0
	for _, s := range e.senders.all {
		if s.broken {
			return false, fmt.Errorf("stream %d has ended: %w", s.id, ErrPeerRestarted)
		}
		if s.latest.dropped != nil {
			return false, s.latest.dropped
		}
		flushed = flushed && (s.delivery != Latest || !s.latest.unsent && len(s.pending) == 0)
	}
	return flushed, nil
}

// signal wakes all who wait, and costs nothing when nobody does.
type signal struct {
	mu      sync.Mutex
	waiters chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}
