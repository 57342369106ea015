package deltamw

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/recv"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// Conn is an [Endpoint] that drives itself over a [transport.Channel], with
// two goroutines. Every method may be called from any goroutine.
type Conn struct {
	end *Endpoint
	// wake asks the pump for a pass.
	wake chan struct{}
	// alerted adds that something rarer has happened.
	alerted atomic.Bool
	// pumping is held by the pump unless it sleeps. It guards alarm and what is attached.
	pumping sync.Mutex
	alarm   alarm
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
	// closeReason is what the peer is told. It is set before closing is closed.
	closeReason string
	// gameWatches is Config.Watched.
	gameWatches bool
	// laneCaps is Config.Lanes.
	laneCaps transport.Limits
}

type attachment struct {
	channel transport.Channel
	result  chan error
}

// Wrap starts the protocol on a channel, which the Conn owns from then on. It
// returns at once, and the handshake runs in the background. If it returns an
// error, the channel is still the caller's.
func Wrap(channel transport.Channel, config Config) (*Conn, error) {
	laneCaps := config.Lanes
	config.Lanes = capLanes(channel.Limits(), laneCaps)
	if err := checkLanes(config.Lanes); err != nil {
		return nil, err
	}
	gameWatches := config.Watched
	config.Watched = gameWatches || watchesPeer(channel, cmp.Or(config.Limits.Silence, defaultSilence))
	_, shortFrames := channel.(transport.ShortFramer)
	end, err := newEndpoint(config, shortFrames)
	if err != nil {
		return nil, err
	}
	end.Connect()
	c := &Conn{
		end:         end,
		gameWatches: gameWatches,
		laneCaps:    laneCaps,
		wake:        make(chan struct{}, 1),
		attachments: make(chan attachment, 1),
		closing:     make(chan struct{}),
		done:        make(chan struct{}),
	}
	c.grace = time.AfterFunc(time.Hour, func() {
		c.graceRuns.Store(false)
		c.poke()
	})
	c.grace.Stop()
	c.alarm = newAlarm(c.poke)
	go c.pump(channel)
	return c, nil
}

// capLanes keeps a channel's packets to the sizes that the game has named.
func capLanes(lanes, caps transport.Limits) transport.Limits {
	if caps.Reliable > 0 {
		lanes.Reliable = min(lanes.Reliable, max(caps.Reliable, minPacket))
	}
	if caps.Unreliable > 0 {
		lanes.Unreliable = min(lanes.Unreliable, max(caps.Unreliable, minPacket))
	}
	return lanes
}

// watchesPeer reports whether a channel ends by itself in time when its peer has gone. The
// Conn then leaves that to it, and so outlives it by Limits.Silence for the game to reconnect.
func watchesPeer(channel transport.Channel, silence time.Duration) bool {
	watcher, ok := channel.(transport.Watcher)
	return ok && watcher.PeerTimeout() > 0 && watcher.PeerTimeout() <= silence
}

// Handshake waits until the ends have agreed, and returns the reason if they
// cannot. Calling it is optional.
func (c *Conn) Handshake(ctx context.Context) error {
	return c.await(ctx, func(e *Endpoint) (bool, error) {
		if e.connected() {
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

// SendAt is [Endpoint.SendAt]: Send for a message that carries a tick.
func (c *Conn) SendAt(stream StreamID, tick uint32, message []byte) error {
	defer c.poke()
	return c.end.SendAt(stream, tick, message)
}

// Batch calls submit, and holds back everything that is given to the Conn until submit
// returns, so that those messages share packets. Without Batch, the first message of a tick
// may leave in a packet of its own. submit must not call anything that waits for the peer,
// such as SendContext or Flush.
func (c *Conn) Batch(submit func()) {
	c.countBatch(1)
	defer c.poke()
	defer c.countBatch(-1)
	submit()
}

func (c *Conn) countBatch(change int) {
	c.end.lock()
	defer c.end.unlock()
	c.end.packets.batches += change
	c.end.env.Poke()
}

// SendContext is Send, but waits for room in the queue.
func (c *Conn) SendContext(ctx context.Context, stream StreamID, message []byte) error {
	defer c.poke()
	return c.await(ctx, func(e *Endpoint) (bool, error) {
		if e.err == nil && len(message) <= e.env.Limits.Snapshot && !e.sender.QueueHasRoom(len(message)) {
			c.hurry()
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
// a newest state had to be dropped, as when it exceeds the peer's limits. If a
// restart has lost messages of a stream that was closed, it returns ErrPeerRestarted once.
func (c *Conn) Flush(ctx context.Context) error {
	return c.await(ctx, func(e *Endpoint) (bool, error) {
		if e.err != nil && e.unflushed {
			return false, e.err
		}
		flushed, err := e.sender.Flushed()
		if err != nil {
			e.sender.NoteFlushFailed()
		} else if !flushed {
			c.hurry()
		}
		return flushed, err
	})
}

// hurry asks the peer to hold back no answer, as the game waits for one. The Endpoint is locked.
func (c *Conn) hurry() {
	c.end.sender.Hurry()
	if c.end.sender.WantsHurry() {
		c.poke()
	}
}

// Reset is [Endpoint.Reset]: it opens a new epoch on a stream.
func (c *Conn) Reset(stream StreamID) {
	c.end.Reset(stream)
	c.poke()
}

// CloseStream is [Endpoint.CloseStream]: it frees a stream at both ends.
func (c *Conn) CloseStream(stream StreamID) {
	c.end.CloseStream(stream)
	c.poke()
}

// Undelivered is [Endpoint.Undelivered]: the messages given to Send that will not arrive any more.
func (c *Conn) Undelivered() []Message { return c.end.Undelivered() }

// Receive waits for the next message, whose bytes are the caller's. Of a Latest
// stream it returns the newest snapshot.
//
// After ErrDetached and ErrPeerRestarted, each returned once for each time that
// it happens, the caller may go on or close. An error that wraps ErrClosed is
// final. Messages that arrived before any of them come first.
func (c *Conn) Receive(ctx context.Context) (Message, error) {
	var next recv.Delivered
	var untaken bool
	err := c.await(ctx, func(e *Endpoint) (ok bool, err error) {
		if broken := e.inbox.TakeBreak(); broken {
			return false, errEveryBroken
		}
		next, ok = e.inbox.Take()
		if ok {
			untaken = e.inbox.HasUntaken()
			return true, nil
		}
		if e.err != nil {
			return false, e.err
		}
		err = c.untold
		c.untold = nil
		return false, err
	})
	if err != nil {
		return Message{}, err
	}
	defer next.Release()
	message := messageOf(next.Message)
	if message.Delivery == Every {
		c.answer(untaken)
	}
	message.Bytes = slices.Clone(message.Bytes)
	return message, nil
}

// Reattach moves the connection to a new channel after a reconnect, and closes
// the old one. It must come within Limits.Silence of the old one's end, or of the
// last word from the peer. [Endpoint.Reattach] says how streams go on. If it returns an error, the
// channel is still the caller's.
func (c *Conn) Reattach(channel transport.Channel) error {
	a := attachment{channel: channel, result: make(chan error, 1)}
	select {
	case c.attachments <- a:
		c.alert()
	case <-c.done:
	}
	select {
	case err := <-a.result:
		return err
	case <-c.done:
	}
	// The pump may have taken the channel before it ended.
	if len(a.result) > 0 {
		return <-a.result
	}
	return c.end.Err()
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
func (c *Conn) Close() error { return c.CloseWith("") }

// CloseWith is Close, and gives the peer a reason, as [Endpoint.CloseWith] does.
func (c *Conn) CloseWith(reason string) error {
	c.closeOnce.Do(func() {
		c.closeReason = reason
		close(c.closing)
		c.alert()
	})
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
	} else if running := c.graceRuns.Swap(true); !running {
		c.grace.Reset(receiptGrace)
	}
}

// await calls try under the Endpoint's lock, after each change, until it succeeds or fails.
func (c *Conn) await(ctx context.Context, try func(*Endpoint) (bool, error)) error {
	for {
		c.end.lock()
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
