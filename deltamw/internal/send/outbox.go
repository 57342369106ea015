package send

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// maxInFlight keeps the 16-bit form of a delivery number unambiguous.
	maxInFlight = 1 << 14
	// firstCredit is how much is sent again at once after a loss or a refusal.
	firstCredit = 8 << 10
	// For this long after going back, the peer is taken to hold back no receipt.
	promptTime = 5 * time.Second
)

// queuedMessage is an Every message that the peer's game has not taken yet.
type queuedMessage struct {
	stream *every
	state  *store.Bytes
	tick   uint32
	// leftAt is when it had last left whole.
	leftAt path.Instant
}

func (m *queuedMessage) cost() int { return len(m.state.B) + terms.MessageCost }

// writer codes the outbox's messages and puts them into packets, as one wire version does that.
type writer interface {
	// write adds what it can, from the outbox's next message on.
	write(p *wire.Packer)
	// skip says that the next message is about to be a later one than the writer expects, and rewind an earlier one.
	skip()
	rewind()
	// takeReceipt reports whether a large message is arriving, and whether the peer asks to go back.
	takeReceipt(receipt wire.Receipt) (progress, broken bool)
	free()
}

// outbox holds the messages of all Every streams, in the order of the calls,
// until the peer's game has taken them. It keeps them uncoded: after a loss
// it goes back to the first missing one and codes again from there.
type outbox struct {
	*common
	// writer is nil until the handshake is done.
	writer writer
	queue  ring.Queue[queuedMessage]
	cost   int

	// Delivery numbers, in order: the oldest in the queue, the first that has
	// not arrived, and the next to send. everSent is the highest that sent has been.
	taken, arrived, sent, everSent uint64
	// flying is the cost of the messages from taken to sent.
	flying int
	// hurriedAt is the value of sent when the peer was last asked for a prompt receipt.
	hurriedAt uint64

	// repeating says that the first message that has not arrived is being sent again, since repeatedAt.
	repeating  bool
	repeatedAt path.Instant
	// credit is the cost of the messages that may be sent again. Each that arrives earns twice
	// its own, so a peer that keeps refusing one is not sent the whole queue each time.
	credit int
	// rewindDue says that the peer has asked to go back, which rewinds paces.
	rewindDue bool
	rewinds   pacer

	watch    watch
	probeDue bool
	// probedAt is when the last probe left.
	probedAt path.Instant
	// paused holds messages back until a receipt says where to go on.
	paused bool
}

func (o *outbox) at(order uint64) *queuedMessage { return o.queue.At(int(order - o.taken)) }

// given returns the number of messages that the game has given to Send in this session.
func (o *outbox) given() uint64 { return o.taken + uint64(o.queue.Len()) }

func (o *outbox) open() {
	if o.session.Version == 1 {
		o.writer = &snapshotWriter{outbox: o}
	} else {
		o.writer = newBlockWriter(o.common, o)
	}
}

func (o *outbox) push(s *every, sub Submission) {
	m := queuedMessage{stream: s, state: o.Account.Retain(sub.State), tick: sub.Tick}
	o.queue.Push(m)
	o.cost += m.cost()
}

// holdsClosedStream reports whether any message is of a stream that the game has closed.
func (o *outbox) holdsClosedStream() bool {
	for i := range o.queue.Len() {
		if o.queue.At(i).stream.closed {
			return true
		}
	}
	return false
}

// abandon drops all messages, and appends copies of them to undelivered.
func (o *outbox) abandon(undelivered []report.Message) []report.Message {
	if o.writer != nil {
		o.writer.free()
	}
	for o.queue.Len() > 0 {
		m := o.queue.Pop()
		message := report.Message{Stream: m.stream.id, Delivery: wire.Every, Tick: m.tick, Bytes: slices.Clone(m.state.B)}
		undelivered = append(undelivered, message)
		o.Account.Release(m.state)
	}
	*o = outbox{common: o.common}
	return undelivered
}

// pack adds what the peer has room for to a packet of the reliable lane.
func (o *outbox) pack(p *wire.Packer) {
	if o.probeDue {
		probe := wire.AppendStamp(o.session.Control.Scratch(), &o.session.Out, wire.KindReceiptProbe, o.Stamp())
		if added := p.Add(probe); added {
			o.probeDue = false
			o.probedAt = o.Now()
		}
	}
	if o.sent < o.given() && o.session.Live() && !o.paused && !o.rewindDue {
		o.writer.write(p)
	}
}

// mayRelease reports whether the peer has room for the message that follows the next
// ahead ones, which cost aheadCost.
func (o *outbox) mayRelease(ahead, aheadCost int) bool {
	order := o.sent + uint64(ahead)
	if order == o.given() || order-o.taken == maxInFlight {
		return false
	}
	if repeat := order < o.everSent; repeat && o.credit <= aheadCost && order > o.arrived {
		return false
	}
	return terms.FitsQueue(o.flying+aheadCost, len(o.at(order).state.B), o.session.PeerQueue)
}

// noteCoded notes that the next count messages are about to leave.
func (o *outbox) noteCoded(count int) {
	if o.sent == o.everSent && o.arrived == o.everSent {
		o.noteProgressAt(o.moment())
	}
	for order := o.sent; order < min(o.sent+uint64(count), o.everSent); order++ {
		cost := o.at(order).cost()
		o.credit = max(o.credit-cost, -cost)
		o.Counters.Retries++
	}
}

// noteLeft notes that the next count messages have left whole.
func (o *outbox) noteLeft(count int) {
	for range count {
		o.at(o.sent).leftAt = o.Now()
		o.moveTo(o.sent + 1)
	}
	filling := o.flying > min(o.Limits.QueueBytes, o.session.PeerQueue)/2 || o.flying > o.Account.Free()
	if filling && o.hurriedAt <= o.taken {
		o.hurriedAt = o.sent
		o.askForHurry()
	}
}

// failToCode ends the connection, unless the error is a lack of memory that receipts will cure.
// Skipping the message would break the promise, and only the game can send less.
func (o *outbox) failToCode(err error) {
	if errors.Is(err, report.ErrMemory) && (o.sent > o.taken || o.Account.Pooled()) {
		o.Arm(path.TimerMemory, o.Now().Add(memoryRetry))
		return
	}
	o.Sink.Fail(err)
}

// moveTo sets the next message to send, forwards or back.
func (o *outbox) moveTo(order uint64) {
	for ; o.sent < order; o.sent++ {
		o.flying += o.at(o.sent).cost()
	}
	for ; o.sent > order; o.sent-- {
		o.flying -= o.at(o.sent - 1).cost()
	}
	o.everSent = max(o.everSent, o.sent)
}

// rewind goes back to the first message that has not arrived.
func (o *outbox) rewind(credit int) {
	o.writer.rewind()
	o.moveTo(o.arrived)
	o.credit = credit
	o.rewindDue = false
}

// repeat is rewind after a loss or a refusal.
func (o *outbox) repeat() {
	if !o.repeating {
		o.repeating = true
		o.repeatedAt = o.Now()
	}
	o.rewind(firstCredit)
}

func (o *outbox) handleShortReceipt(low uint64) error {
	taken := wire.Expand(low, wire.ReceiptBits, o.taken)
	return o.handleReceipt(wire.Receipt{Taken: taken, Arrived: taken})
}

func (o *outbox) handleReceipt(receipt wire.Receipt) error {
	if receipt.Arrived > o.everSent {
		return fmt.Errorf("%w: a receipt for %d messages, of %d sent", wire.ErrMalformed, receipt.Arrived, o.everSent)
	}
	progress, broken := o.writer.takeReceipt(receipt)
	if progress {
		o.notePartsArriving()
	}
	if receipt.Arrived > o.arrived {
		o.noteArrived(receipt.Arrived)
	}
	for ; o.taken < receipt.Taken; o.taken++ {
		m := o.queue.Pop()
		o.cost -= m.cost()
		o.flying -= m.cost()
		o.Account.Release(m.state)
	}
	if askedAt, ok := o.Stamped(receipt.Stamp); ok && askedAt <= o.probedAt {
		o.takeAnswer(askedAt)
	}
	o.rewindDue = o.rewindDue || broken && o.sent > o.arrived
	return nil
}

func (o *outbox) noteArrived(arrived uint64) {
	for ; o.arrived < arrived; o.arrived++ {
		o.credit = min(o.credit+2*o.at(o.arrived).cost(), o.Limits.QueueBytes)
	}
	o.repeating = false
	o.rewinds = pacer{}
	o.noteProgressAt(o.noteProgress(transport.Reliable))
	o.paused = o.paused && o.arrived < o.everSent
	o.Sink.Converged()
	if o.sent < o.arrived {
		o.writer.skip()
		o.moveTo(o.arrived)
	}
}

// takeAnswer judges by the receipt that answers the probe sent at askedAt.
func (o *outbox) takeAnswer(askedAt path.Instant) {
	o.paused = false
	if o.repeating && askedAt < o.repeatedAt {
		// A slow lane is still delivering what was ahead of the repeat.
		o.watch.owedSince = o.session.HeardTime()
	}
	// The probe followed the messages on their own lane, so one that it overtook is lost or refused.
	if o.arrived < o.sent && o.at(o.arrived).leftAt < askedAt {
		o.repeat()
	}
}

// notePartsArriving counts the parts of a large message as progress, for the sake
// of a slow link. Those of a repeat do not count, as it may be refused again.
func (o *outbox) notePartsArriving() {
	if !o.repeating {
		o.noteProgressAt(o.noteProgress(transport.Reliable))
	}
}

func (o *outbox) noteProgressAt(now moment) {
	o.watch.progressAt = now.at
	o.watch.owedSince = now.heard
}

func (o *outbox) runTimers() {
	if o.rewindDue {
		if due := o.rewinds.runTimer(o.common, o.RTT.Timeout()); due {
			o.repeat()
		}
	}
	if o.taken == o.everSent {
		return
	}
	held := o.session.ReceiptDelay()
	if o.repeating || o.paused || o.Since(o.repeatedAt) < promptTime || o.hurriedAt > o.taken {
		held = 0
	}
	// While the peer's game is slow to take what has arrived, this only guards against a lost receipt.
	due := o.watch.runProbeTimer(o.common, held, false)
	o.probeDue = o.probeDue || due
	if o.arrived == o.everSent {
		return
	}
	if !o.repeating {
		o.watch.excuse(o.laneProgress[transport.Reliable])
	}
	// A stall shorter than a receipt may take would prove nothing.
	if stalled := o.session.RunStallTimer(o.watch.owedSince.Add(held)); stalled {
		o.Sink.Fail(fmt.Errorf("%w: message %d was not installed for Limits.Stall (%v)", report.ErrStalled, o.arrived, o.Limits.Stall))
	}
}

func (o *outbox) reattach() {
	o.rewind(o.Limits.QueueBytes)
	o.paused = o.arrived < o.everSent
	o.probeDue = o.taken < o.everSent
	o.watch.progressAt = o.Now()
}
