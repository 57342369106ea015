package deltamw

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/shortcut"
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
	// framesShortened says that the channel was told to use short length frames.
	framesShortened bool
	// retired says that the pump has let go of the channel.
	retired bool
}

// pump is the goroutine that sends and keeps time. It owns the channel.
func (c *Conn) pump(channel transport.Channel) {
	defer close(c.done)
	defer c.retiring.Wait()
	defer c.alarm.timer.Stop()
	c.pumping.Lock()
	defer c.pumping.Unlock()
	a := c.attach(channel)
	for {
		if err := c.flush(a, maxBurst); err != nil {
			a = c.detach(a, a.readRest(err))
			continue
		}
		if ended := c.finishPass(); ended {
			c.changed.raise()
			c.finish(a)
			return
		}
		c.sleep(a.writable())
		if alerted := c.alerted.Swap(false); alerted {
			a = c.heedAlert(a)
		}
	}
}

// finishPass sets the alarm for the next pass, and wakes a Flush that no packet would wake.
func (c *Conn) finishPass() (ended bool) {
	c.end.lock()
	defer c.end.unlock()
	if changed := c.end.sender.TakeFlushChange(); changed {
		c.changed.raise()
	}
	c.alarm.set(&c.end.env.Clock, time.Now())
	return c.end.err != nil
}

// sleep waits on one Go channel if it can. A select over all that may happen would
// cost as much as the pass that follows, so the rare things come with an alert.
func (c *Conn) sleep(writable <-chan struct{}) {
	c.pumping.Unlock()
	defer c.pumping.Lock()
	if writable == nil {
		<-c.wake
		return
	}
	select {
	case <-c.wake:
	case <-writable:
	}
}

// alert has the pump look for a reader that has ended, a new channel or a Close.
func (c *Conn) alert() {
	c.alerted.Store(true)
	c.poke()
}

func (c *Conn) heedAlert(a *attached) *attached {
	select {
	case err := <-a.readEnded():
		a = c.detach(a, err)
	case next := <-c.attachments:
		a = c.replace(a, next)
	case <-c.closing:
		c.flushAndClose(a)
	default:
		return a
	}
	c.alert() // one may have stood for several
	return a
}

func (c *Conn) flushAndClose(a *attached) {
	c.end.lock()
	c.end.packets.closing = true
	c.end.env.Poke()
	c.end.unlock()
	// An error here would only be followed by closing the channel.
	_ = c.flush(a, lastBurst)
	c.end.CloseWith(c.closeReason)
}

func (c *Conn) attach(channel transport.Channel) *attached {
	a := &attached{channel: channel, ended: make(chan error, 1)}
	// The channels that have a shortcut are those that a server has by the thousand.
	c.alarm.onGrid = shortcut.Offer(channel, func(packet []byte) bool { return c.takeAnswer(a, packet) })
	a.reader.Go(func() {
		a.ended <- c.read(channel)
		c.alert()
	})
	return a
}

func (c *Conn) read(channel transport.Channel) error {
	var packet []byte
	for {
		var err error
		packet, _, err = channel.Receive(context.Background(), packet[:0])
		if err != nil {
			return err
		}
		untaken := c.handle(packet)
		if cap(packet) > 2*env.MaxPacket {
			packet = nil
		}
		c.changed.raise()
		c.answer(untaken)
	}
}

// handle takes in a packet, and reports whether Every messages wait for the game.
func (c *Conn) handle(packet []byte) (untaken bool) {
	e := c.end
	e.beginTurn()
	defer e.endTurn()
	// Refused messages reach the game through OnEvent and Stats, and the end through Err.
	_ = e.handlePacket(packet, time.Now())
	return e.inbox.HasUntaken()
}

// corker is a channel that puts the messages it is sent between Cork and Uncork into
// as few datagrams as it can. The bridge's link is the only one.
type corker interface {
	Cork()
	Uncork()
}

// flush sends up to most packets, until the Endpoint has no more or its lanes
// are busy. Without a channel it only runs the timers.
func (c *Conn) flush(a *attached, most int) error {
	busy := [2]bool{true, true}
	if a != nil {
		if packer, ok := a.channel.(corker); ok {
			packer.Cork()
			defer packer.Uncork()
		}
		freed := false
		for lane, held := range a.held {
			busy[lane] = false
			if held != nil {
				if err := a.send(transport.Lane(lane), held); err != nil {
					return err
				}
				busy[lane] = a.held[lane] != nil
				freed = freed || !busy[lane]
			}
		}
		if shortFrames := c.end.noteChannel(capLanes(a.channel.Limits(), c.laneCaps), freed); shortFrames {
			a.useShortFrames()
		}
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

// noteChannel takes in a lane that has appeared, or that is busy no longer. It reports
// whether the peer is known to read short length frames.
func (e *Endpoint) noteChannel(lanes transport.Limits, freed bool) (shortFrames bool) {
	e.beginTurn()
	defer e.endTurn()
	changed := lanes != e.env.Lanes && checkLanes(lanes) == nil
	if changed {
		e.env.Lanes = lanes
		// Its pieces were cut for another lane. Either end's timer repeats it.
		e.handshake.Hush()
	}
	if changed || freed {
		e.env.Poke()
	}
	// On a new channel the peer may be another, until it is heard.
	return e.session != nil && e.session.ShortFrames && e.session.Live()
}

func (a *attached) useShortFrames() {
	if framer, ok := a.channel.(transport.ShortFramer); ok && !a.framesShortened {
		framer.UseShortFrames()
	}
	a.framesShortened = true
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
	a.retired = true
	a.close()
	c.setDetached(fmt.Errorf("%w: %w", ErrDetached, cause))
	return nil
}

func (c *Conn) setDetached(err error) {
	e := c.end
	e.beginTurn()
	if err != nil && e.session == nil && e.handshake.HeardJunk() {
		err = fmt.Errorf("%w: %w", ErrNotTickdelta, err)
	}
	if err != nil && e.session != nil {
		// The channel may have taken as long as Limits.Silence to give up, and the game needs time to reconnect.
		e.env.Set(time.Now())
		e.session.EndSilence()
		e.env.Poke()
	}
	e.detached = err
	c.untold = err
	e.endTurn()
	c.changed.raise()
}

func (c *Conn) replace(old *attached, next attachment) *attached {
	if err := c.moveTo(next.channel); err != nil {
		next.result <- err
		return old
	}
	if old != nil {
		old.retired = true
		// Closing a dead channel takes its linger time, which the new one should not wait for.
		c.retiring.Go(old.close)
	}
	c.setDetached(nil)
	next.result <- nil
	return c.attach(next.channel)
}

func (c *Conn) moveTo(channel transport.Channel) error {
	e := c.end
	lanes := capLanes(channel.Limits(), c.laneCaps)
	watched := c.gameWatches || watchesPeer(channel, e.env.Limits.Silence)
	e.beginTurn()
	defer e.endTurn()
	if err := e.reattach(lanes, time.Now()); err != nil {
		return err
	}
	e.watched = watched
	return nil
}

// finish gives the farewell a moment to leave, and closes the channel.
func (c *Conn) finish(a *attached) {
	defer a.close()
	patience := time.NewTimer(farewellWait)
	defer patience.Stop()
	for {
		if err := c.flush(a, lastBurst); err != nil || a.writable() == nil {
			return
		}
		select {
		case <-a.writable():
		case <-patience.C:
			return
		}
	}
}
