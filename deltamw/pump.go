package deltamw

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// farewellWait is how long a closing Conn waits for a busy channel to take its last packets.
const farewellWait = 100 * time.Millisecond

// A game that keeps posting on a lane that is never busy must not keep the pump
// from its other work, nor from closing. So it sends this many packets at a time.
const (
	maxBurst  = 64
	lastBurst = 1 << 14
)

// attached is a channel with the goroutine that reads it.
type attached struct {
	channel transport.Channel
	// ended yields why reading stopped.
	ended  chan error
	reader waitgroup.Group
	// held is the packet that each lane was too busy for.
	held [2]*store.Scratch
}

// pump is the goroutine that sends and keeps time. It owns the channel.
func (c *Conn) pump(channel transport.Channel) {
	defer close(c.done)
	defer c.retiring.Wait()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	a := c.attach(channel)
	for {
		if err := c.flush(a, maxBurst); err != nil {
			a = c.detach(a, a.readRest(err))
			continue
		}
		if c.end.Err() != nil {
			c.changed.raise()
			c.finish(a)
			return
		}
		if deadline, ok := c.end.Deadline(); ok {
			timer.Reset(time.Until(deadline))
		}
		select {
		case <-c.wake:
		case <-timer.C:
		case <-a.writable():
		case err := <-a.readEnded():
			a = c.detach(a, err)
		case next := <-c.attachments:
			a = c.replace(a, next)
		case <-c.closing:
			// An error here would only be followed by closing the channel.
			_ = c.flush(a, lastBurst)
			c.end.Close()
		}
	}
}

func (c *Conn) attach(channel transport.Channel) *attached {
	a := &attached{channel: channel, ended: make(chan error, 1)}
	a.reader.Go(func() { a.ended <- c.read(channel) })
	return a
}

func (c *Conn) read(channel transport.Channel) error {
	var packet []byte
	for {
		var err error
		if packet, _, err = channel.Receive(context.Background(), packet[:0]); err != nil {
			return err
		}
		untaken := c.handle(packet)
		if cap(packet) > 2*maxPacket {
			packet = nil
		}
		c.changed.raise()
		c.answer(untaken)
	}
}

// handle takes in a packet, and reports whether Every messages wait for the game.
func (c *Conn) handle(packet []byte) (untaken bool) {
	e := c.end
	e.mu.Lock()
	defer e.unlock()
	// Refused messages reach the game through OnEvent and Stats, and the end through Err.
	_ = e.handlePacket(packet, time.Now())
	return e.inbox.arrived > e.inbox.taken
}

// flush sends up to most packets, until the Endpoint has no more or its lanes
// are busy. Without a channel it only runs the timers.
func (c *Conn) flush(a *attached, most int) error {
	busy := [2]bool{true, true}
	if a != nil {
		freed := false
		for lane, held := range a.held {
			if busy[lane] = false; held != nil {
				if err := a.send(transport.Lane(lane), held); err != nil {
					return err
				}
				busy[lane] = a.held[lane] != nil
				freed = freed || !busy[lane]
			}
		}
		c.end.noteChannel(a.channel.Limits(), freed)
	}
	for range most {
		buf := store.Borrow()
		packet, ok := c.end.next(time.Now(), buf, busy)
		if !ok {
			buf.Return()
			return nil
		}
		if err := a.send(packet.Lane, buf); err != nil {
			return err
		}
		busy[packet.Lane] = a.held[packet.Lane] != nil
	}
	return nil
}

// noteChannel takes in a lane that has appeared, or that is busy no longer.
func (e *Endpoint) noteChannel(lanes transport.Limits, freed bool) {
	e.mu.Lock()
	defer e.unlock()
	if lanes != e.lanes && checkLanes(lanes) == nil {
		e.lanes, freed = lanes, true
		// Its pieces were cut for another lane. Either end's timer repeats it.
		e.handshake.sending.Index = e.handshake.sending.Count
		e.handshake.sentAt = 0
	}
	if freed {
		e.path.Poke()
	}
}

// send sends a packet, or holds it if the lane is busy. It takes over the buffer.
func (a *attached) send(lane transport.Lane, packet *store.Scratch) error {
	err := a.channel.Send(lane, packet.B)
	if errors.Is(err, transport.ErrBusy) {
		a.held[lane] = packet
		return nil
	}
	a.held[lane] = nil
	packet.Return()
	return err
}

func (a *attached) writable() <-chan struct{} {
	if a == nil || a.held == [2]*store.Scratch{} {
		return nil
	}
	return a.channel.Writable()
}

func (a *attached) readEnded() <-chan error {
	if a == nil {
		return nil
	}
	return a.ended
}

// close closes the channel and waits for its reader.
func (a *attached) close() {
	if a == nil {
		return
	}
	// The connection is done with the channel whether or not it closes well.
	_ = a.channel.Close()
	a.reader.Wait()
}

// readRest follows a failed send. What arrived before the channel's end is
// still to be read, and may be the peer's farewell. It returns the better cause.
func (a *attached) readRest(cause error) error {
	if errors.Is(cause, transport.ErrClosed) {
		select {
		case cause = <-a.ended:
		case <-time.After(farewellWait):
		}
	}
	return cause
}

// detach lets go of a channel that has failed, and keeps the connection for another.
func (c *Conn) detach(a *attached, cause error) *attached {
	a.close()
	c.setDetached(fmt.Errorf("%w: %w", ErrDetached, cause))
	return nil
}

func (c *Conn) setDetached(err error) {
	c.end.mu.Lock()
	if err != nil && c.end.session == nil && c.end.handshake.junk {
		err = fmt.Errorf("%w: %w", ErrNotTickdelta, err)
	}
	c.end.detached, c.untold = err, err
	c.end.unlock()
	c.changed.raise()
}

func (c *Conn) replace(old *attached, next attachment) *attached {
	lanes := next.channel.Limits()
	if err := c.end.Reattach(lanes, time.Now()); err != nil {
		next.result <- err
		return old
	}
	if old != nil {
		// Closing a dead channel takes its linger time, which the new one should not wait for.
		c.retiring.Go(old.close)
	}
	c.setDetached(nil)
	next.result <- nil
	return c.attach(next.channel)
}

// finish gives the farewell a moment to leave, and closes the channel.
func (c *Conn) finish(a *attached) {
	defer a.close()
	patience := time.NewTimer(farewellWait)
	defer patience.Stop()
	for c.flush(a, lastBurst) == nil && a.writable() != nil {
		select {
		case <-a.writable():
		case <-patience.C:
			return
		}
	}
}
