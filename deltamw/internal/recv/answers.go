package recv

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// Version 1 answers at once. Version 2 lets acks and receipts ride on packets that leave
// anyway, and sends them alone only when they are needed or pay for their packet.

const (
	// What a packet of its own costs in IP bytes. On a reliable lane that includes the transport's ack.
	unreliablePacketCost = 37
	reliablePacketCost   = 115
	// A delta grows by about a twentieth for each tick that its baseline is older. So an ack
	// pays for itself once the size of a delta, times the square of the unacked count, is 40 times its cost.
	payoff = 40

	// hurryTime is how long answers go at once after the peer has asked for that.
	hurryTime = 250 * time.Millisecond
	// After a restart of the blocks the lane is suspect, and receipts go at once for this long.
	suspectTime = 10 * time.Second
	// Two sends this close together are one burst, and say nothing of the game's rhythm.
	burstGap = 2 * time.Millisecond
	// A sender stops at 16,384 unreported messages, however small they are.
	maxUnreported = 1 << 12
)

// pendingAck is what one stream has installed and not yet acked.
type pendingAck struct {
	// since is when the oldest of it was installed, or zero if there is none.
	since path.Instant
	// aloneAt is when the ack goes in a packet of its own.
	aloneAt path.Instant
	count   int
	// acked and ackedHeld are the newest target, and the newest baseline, that were acked.
	acked, ackedHeld uint64
}

// repeat asks for the last ack again, at once.
func (a *pendingAck) repeat(now path.Instant) {
	a.owe(now, now)
	a.ackedHeld = 0
}

func (a *pendingAck) owe(now, aloneAt path.Instant) {
	if a.since == 0 {
		a.since = now
		a.aloneAt = aloneAt
	}
	a.aloneAt = min(a.aloneAt, aloneAt)
}

// answers is what the connection as a whole owes the peer, and when.
type answers struct {
	// receiptSince is when something happened that no receipt has reported, or zero.
	receiptSince, receiptAt path.Instant
	receiptUrgent           bool
	// The inbox's counts as the last receipt had them.
	arrived, taken, takenCost uint64
	// hurriedAt is when the peer last asked for quick answers, and hurriedUpTo the messages that had arrived then.
	hurriedAt   path.Instant
	hurriedUpTo uint64
	restartedAt path.Instant
	lossDue     bool

	// carrierAt is when the game's own traffic last left, and carrierGap the time before that.
	carrierAt  path.Instant
	carrierGap time.Duration
}

func (a *answers) oweReceipt(now path.Instant) {
	if a.receiptSince == 0 {
		a.receiptSince = now
	}
}

// NoteCarrier notes that a packet with the game's own traffic has left.
func (r *Receiver) NoteCarrier() {
	if gap := r.env.Since(r.answers.carrierAt); gap > burstGap {
		r.answers.carrierGap = gap
	}
	r.answers.carrierAt = r.env.Now()
}

// expectsCarrier reports whether the game sends often enough for acks to wait for it.
func (r *Receiver) expectsCarrier() bool {
	gap := r.answers.carrierGap
	return gap < r.session.AckDelay() && r.env.Since(r.answers.carrierAt) <= 2*gap
}

// HandleHurry takes the peer's request to answer at once.
func (r *Receiver) HandleHurry() {
	r.answers.hurriedAt = r.env.Now()
	r.answers.hurriedUpTo = r.inbox.arrived
}

func (r *Receiver) hurried() bool { return r.env.Since(r.answers.hurriedAt) < hurryTime }

// oweAck plans the ack of a snapshot that is about to be installed.
func (r *Receiver) oweAck(s *stream, in *incoming) {
	now := r.env.Now()
	s.ack.count++
	// The first delta after an ack looks the same in a chain as outside one.
	s.chained = in.BaseBits != 0 && (in.Base > s.ack.acked || s.chained && in.Base == s.current())
	s.payload += (len(in.Payload) - s.payload) / 4
	s.interval += (min(r.env.Since(s.installedAt), time.Second) - s.interval) / 4
	if r.session.Version == 1 || r.needsAck(s, in) {
		s.ack.owe(now, now)
	} else {
		s.ack.owe(now, now.Add(r.session.AckDelay()))
	}
}

func (r *Receiver) needsAck(s *stream, in *incoming) bool {
	if in.BaseBits == 0 {
		// Deltas begin only once the opening of the epoch is acked.
		return in.Keep || s.delivery == wire.Latest
	}
	if s.chained {
		return s.ack.count >= r.session.Records
	}
	if s.ack.count >= max(r.session.Records/4, 1) {
		return true
	}
	if r.expectsCarrier() {
		return false
	}
	period := r.ackPeriod(s)
	// All members of a Room ack the same ticks, so that they share baselines and thus encodes.
	if stride := in.Tick - s.tick; stride != 0 && s.ack.count <= period {
		return in.Tick/stride%uint32(period) == 0
	}
	return s.ack.count >= period
}

// ackPeriod returns after how many snapshots a lone ack goes. It is a power of two.
func (r *Receiver) ackPeriod(s *stream) int {
	cost := unreliablePacketCost
	if r.env.FastLane() == transport.Reliable {
		cost = reliablePacketCost
	}
	period := 1
	for next := 2; next <= r.session.Records/4; next *= 2 {
		inTime := time.Duration(next-1)*s.interval < r.session.AckDelay()*7/8
		if !inTime || s.payload*next*next > 2*payoff*cost {
			break
		}
		period = next
	}
	return period
}

func (r *Receiver) oweInputAck(s *stream) {
	s.ack.owe(r.env.Now(), r.env.Now().Add(r.session.AckDelay()))
}

// newestToAck returns the target that an ack names, or zero. In version 1 that must be a baseline.
func (r *Receiver) newestToAck(s *stream) uint64 {
	if r.session.Version == 1 {
		return s.newestHeld()
	}
	return s.current()
}

// receiptAloneAt returns when a receipt goes in a packet of its own, or Never.
func (r *Receiver) receiptAloneAt() path.Instant {
	a := &r.answers
	b := r.inbox
	now := r.env.Now()
	switch {
	case a.receiptUrgent:
		return now
	case a.receiptSince == 0:
		return path.Never
	case r.hurried() || a.taken < a.hurriedUpTo || r.env.Since(a.restartedAt) < suspectTime:
		return now
	case b.taken-a.taken >= maxUnreported || b.takenCost-a.takenCost >= uint64(min(r.env.Limits.QueueBytes, r.session.PeerQueue)/4):
		return now
	}
	return a.receiptSince.Add(r.session.ReceiptDelay())
}

func (r *Receiver) noteInbox() {
	if r.inbox.taken > r.answers.taken || r.session.Version == 1 && r.inbox.arrived > r.answers.arrived {
		r.answers.oweReceipt(r.env.Now())
	}
}

// acksAloneAt returns when the first ack goes in a packet of its own, or Never.
func (r *Receiver) acksAloneAt() path.Instant {
	first := path.Never
	for _, s := range r.streams {
		if s.ack.since != 0 {
			first = min(first, s.ack.aloneAt)
		}
	}
	if first != path.Never && r.hurried() {
		return r.env.Now()
	}
	return first
}

// PackAnswers adds the answers that are messages in their own right to a packet of the fast lane.
func (r *Receiver) PackAnswers(p *wire.Packer) {
	key := &r.session.Out
	scratch := r.session.Control.Scratch()
	if r.session.Version == 1 {
		for _, s := range r.streams {
			r.packLongAck(s, p)
		}
	}
	r.noteInbox()
	// A short receipt has only the count taken.
	needsLong := r.session.Version == 1 || r.answers.receiptUrgent || r.inbox.HasUntaken() || r.inbox.taken == r.answers.taken
	if needsLong && r.receiptAloneAt() <= r.env.Now() {
		if added := p.Add(r.receipt(0).Append(scratch, key, r.session.Version)); added {
			r.noteReceiptSent()
			r.answers.receiptUrgent = false
		}
	}
	r.reassembly.PackAcks(p, key, scratch)
	if r.answers.lossDue && r.acksAloneAt() <= r.env.Now() {
		added := p.Add(wire.AppendLoss(scratch, key, r.loss.Loss()))
		r.answers.lossDue = !added
	}
}

func (r *Receiver) packLongAck(s *stream, p *wire.Packer) {
	if s.ack.since == 0 {
		return
	}
	if len(s.held) > 0 {
		ack := wire.Ack{Stream: s.id, Target: s.newestHeld()}
		if added := p.Add(ack.Append(r.session.Control.Scratch(), &r.session.Out)); !added {
			return
		}
	}
	s.ack = pendingAck{}
}

// RidersAloneAt returns when riders need a packet of their own, or Never.
func (r *Receiver) RidersAloneAt() path.Instant {
	if r.session.Version == 1 {
		return path.Never
	}
	r.noteInbox()
	return min(r.acksAloneAt(), r.receiptAloneAt())
}

// TakeRiders appends the acks and the receipt that are owed, up to room bytes in all, and counts them as sent.
func (r *Receiver) TakeRiders(riders wire.Riders, room int) wire.Riders {
	r.noteInbox()
	now := r.env.Now()
	a := &r.answers
	// Receipts only free memory, so one in a while is enough even where they could ride.
	ripe := a.receiptSince != 0 && r.env.Since(a.receiptSince) >= r.session.ReceiptDelay()/4 || r.receiptAloneAt() <= now
	if ripe && r.inbox.taken > a.taken && len(riders)+wire.MaxRider <= room {
		riders = riders.WithReceipt(r.inbox.taken)
		r.noteReceiptSent()
	}
	return r.TakeAcks(riders, room)
}

// TakeAcks is TakeRiders without the receipt.
func (r *Receiver) TakeAcks(riders wire.Riders, room int) wire.Riders {
	now := r.env.Now()
	for _, s := range r.streams {
		if s.ack.since == 0 || len(riders)+2*wire.MaxRider > room {
			continue
		}
		// The sender moves its baseline only to a snapshot that is named itself.
		if held := s.newestHeld(); held > s.ack.ackedHeld && held < s.current() {
			riders = riders.WithAck(s.id, held, wire.MaxAckDelay)
		}
		if s.current() != 0 {
			riders = riders.WithAck(s.id, s.current(), now.Sub(s.installedAt))
		}
		s.ack = pendingAck{acked: s.current(), ackedHeld: s.newestHeld()}
	}
	return riders
}

func (r *Receiver) noteReceiptSent() {
	a := &r.answers
	a.receiptSince = 0
	a.receiptAt = r.env.Now()
	a.arrived = r.inbox.arrived
	a.taken = r.inbox.taken
	a.takenCost = r.inbox.takenCost
}

func (r *Receiver) receipt(stamp uint64) wire.Receipt {
	return wire.Receipt{Taken: r.inbox.taken, Arrived: r.inbox.arrived, Stamp: stamp, Next: r.blocks.next, Broken: r.blocks.broken}
}

// HandleReceiptProbe says how far the Every messages have got.
func (r *Receiver) HandleReceiptProbe(stamp uint64) error {
	control := &r.session.Control
	control.Add(r.receipt(stamp).Append(control.Scratch(), &r.session.Out, r.session.Version))
	return nil
}

// OweLastAcks makes the ack of each Latest stream due again, for a farewell. That
// takes the reliable lane, where it could overtake an ack that has left on the other.
func (r *Receiver) OweLastAcks() {
	for _, s := range r.streams {
		if s.delivery == wire.Latest {
			s.ack.owe(r.env.Now(), r.env.Now())
		}
	}
}

// AppendLastReceipt appends a receipt for a farewell, if any Every message has come.
func (r *Receiver) AppendLastReceipt(dst []byte) []byte {
	if r.inbox.arrived == 0 || r.session.Version == 1 {
		return dst
	}
	return r.receipt(0).Append(dst, &r.session.Out, r.session.Version)
}
