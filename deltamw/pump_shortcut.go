package deltamw

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// A server hears little but acks and keep-alives, and waking the reader and then
// the pump costs more than such a packet does. So a channel that can, offers it to
// the Conn on the goroutine that reads its socket. That goroutine serves every
// peer, so here it waits for no lock, and runs no codec and no hook of the game's.

// takeAnswer is the channel's shortcut.Taker. What it turns down goes to the reader.
func (c *Conn) takeAnswer(a *attached, packet []byte) (taken bool) {
	if !c.pumping.TryLock() {
		return false
	}
	defer c.pumping.Unlock()
	if a.retired || a.held != [2]*store.Scratch{} {
		return false
	}
	e := c.end
	if !e.turn.TryLock() {
		return false
	}
	defer e.turn.Unlock()
	if !e.mu.TryLock() {
		return false
	}
	// Unlike endTurn, this leaves any events to the pump.
	defer e.mu.Unlock()
	now := time.Now()
	if !e.onlySettles(packet, now) {
		return false
	}
	_ = e.handlePacket(packet, now) // as in handle
	c.changed.raise()

	buf := store.Borrow()
	reply, hasReply := e.nextInTurn(now, buf, [2]bool{})
	if hasReply {
		a.held[reply.Lane] = buf
	} else {
		buf.Return()
	}
	if hasReply || e.err != nil || len(e.journal.untold) > 0 {
		c.poke()
	} else {
		c.alarm.set(&e.env.Clock, now)
	}
	return true
}

// onlySettles reports whether a packet can do no more than stop timers: it is one
// ack or keep-alive, nothing waits for that to be coded, and no timer has run out.
func (e *Endpoint) onlySettles(packet []byte, now time.Time) bool {
	if !e.connected() || !e.session.Live() || !e.sender.Drained() {
		return false
	}
	frame, rest, err := wire.Split(packet, e.session.Version)
	if err != nil || len(rest) > 0 || frame.Kind != wire.KindEmpty && frame.Kind != wire.KindAck {
		return false
	}
	e.env.Set(now)
	return !e.env.PassDue()
}
