// Package send is the sending half of a connection. It holds what the game has handed
// over, chooses what to code against which baseline, fills packets, and recovers from loss.
//
// Each delivery contract is a type of its own behind the interface stream: latest,
// arrival (with inputs, its redundant form) and every. They share the parts in snapshots.
package send

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// stream is the sending end of one stream, under one delivery contract.
type stream interface {
	base() *snapshots

	// makeRoom and accept take in a state from the game. They may be called while a codec runs.
	makeRoom(state *store.Bytes) (made bool)
	accept(sub Submission)
	// flushed reports whether the peer has all that the stream promises, or why it never will.
	flushed() (bool, error)

	// open starts the stream in a new session, and reattach on a new channel.
	open(first uint64, cause report.Reason)
	reattach()
	// resync gives up the baseline at once.
	resync(reason report.Reason)
	// shedIdle gives up the baseline if that frees memory and the stream is not using it.
	shedIdle() bool
	free()

	runTimers()
	pack(lane transport.Lane, p *wire.Packer)
	handleAck(a ack)
	handlePartAck(a wire.PartAck)
	handleHoldings(answer wire.Holdings, askedAt path.Instant)
}

// Options are the parts of a Config that concern the sender.
type Options struct {
	Catalog *terms.Catalog
	Chained bool
	// AfterSends and Redundant list the streams that have asked for those.
	AfterSends, Redundant []uint16
}

// Sender is the sending half of a connection. It outlasts sessions.
type Sender struct {
	common  common
	options Options

	// streams keeps a fixed order, so that a run repeats.
	streams   []stream
	byID      map[uint16]stream
	datagrams datagramQueue
	outbox    outbox
	closures  closures
	// firstStream is where each lane's next packet begins.
	firstStream [2]int

	// undelivered has the Every messages that were given up, until the game takes them back.
	undelivered []report.Message
	// lostAfterClose says that a restart has lost messages of a closed stream, and that no Flush has said so.
	lostAfterClose bool
	requests       session.Tally
	// hurriedFor is the count of the game's messages when Hurry last asked.
	hurriedFor uint64
}

// New returns a Sender without a session.
func New(e *env.Env, options Options) *Sender {
	s := &Sender{common: common{Env: e}, options: options, byID: map[uint16]stream{}}
	s.datagrams.common = &s.common
	s.outbox.common = &s.common
	s.closures.common = &s.common
	return s
}

// find returns an open stream, or nil. Most games have a few, and then the list is quicker than the map.
func (s *Sender) find(id uint16) stream {
	if len(s.streams) > 4 {
		return s.byID[id]
	}
	for _, each := range s.streams {
		if each.base().id == id {
			return each
		}
	}
	return nil
}

// Open starts every stream in a new session. After a restart of the peer it
// ends the Every streams, and reports whether there were any.
func (s *Sender) Open(next *session.Session) (broken bool) {
	cause := report.Join
	if s.common.session != nil {
		cause = report.Restart
		// The messages may be of streams that the game has closed.
		broken = s.HasEveryMessages()
		if broken {
			// Only the last loss is kept, as a game need never take it back.
			s.undelivered = nil
		}
		s.lostAfterClose = s.lostAfterClose || s.outbox.holdsClosedStream()
		s.undelivered = s.outbox.abandon(s.undelivered)
		s.removeClosed()
	}
	s.common.hurry = false
	s.common.session = next
	s.common.laneProgress = [2]moment{}
	s.common.shardLoss = 0
	s.closures = closures{common: &s.common}
	s.outbox.open()
	for _, each := range s.streams {
		each.base().waitsForClosure = 0
		each.open(next.FirstNumber(), cause)
		if cause != report.Restart {
			continue
		}
		switch each := each.(type) {
		case *every:
			each.broken = true
			broken = true
		case *latest:
			each.newest.order = 0
		}
	}
	if next.Version > 1 {
		// These were closed before the handshake. Opening them has given their messages a format.
		s.removeClosed()
	}
	return broken
}

// Reattach says that whatever was on its way may be lost.
func (s *Sender) Reattach() {
	s.datagrams.clear(report.Stale)
	s.outbox.reattach()
	for _, each := range s.streams {
		each.reattach()
	}
}

// Close frees everything but the Every messages that the game may take back.
func (s *Sender) Close() {
	s.undelivered = s.outbox.abandon(s.undelivered)
	s.datagrams.clear(0)
	for _, each := range s.streams {
		each.free()
	}
	s.streams = nil
	clear(s.byID)
}

// TakeUndelivered returns the Every messages that were given up, and forgets them.
func (s *Sender) TakeUndelivered() []report.Message {
	undelivered := s.undelivered
	s.undelivered = nil
	return undelivered
}

// Reset opens a new epoch on a stream, if it is open.
func (s *Sender) Reset(id uint16) {
	if each := s.find(id); each != nil {
		each.resync(report.Reset)
		s.common.Poke()
	}
}

// Flushed reports whether the peer has all that the streams promise, or why it never will.
func (s *Sender) Flushed() (bool, error) {
	if s.lostAfterClose {
		return false, fmt.Errorf("messages of a closed stream may be missing: %w", report.ErrPeerRestarted)
	}
	all := s.outbox.queue.Len() == 0
	for _, each := range s.streams {
		flushed, err := each.flushed()
		if err != nil {
			return false, err
		}
		all = all && flushed
	}
	return all, nil
}

// NoteFlushFailed notes that the game has had the error of Flushed. No Reset can
// acknowledge the loss of a closed stream's messages, so the game is told of it once.
func (s *Sender) NoteFlushFailed() { s.lostAfterClose = false }

// TakeFlushChange reports, once, that Flushed may have a new answer although no packet has come.
func (s *Sender) TakeFlushChange() (changed bool) {
	changed = s.common.flushChanged
	s.common.flushChanged = false
	return changed
}

// Hurry asks the peer to hold back no answer, as the game is waiting for them. It asks
// once for all that the game has handed over so far.
func (s *Sender) Hurry() {
	if s.common.session == nil || s.hurriedFor == s.common.Counters.Published {
		return
	}
	s.hurriedFor = s.common.Counters.Published
	s.outbox.hurriedAt = s.outbox.given()
	s.common.askForHurry()
}

// WantsHurry reports whether the next packet should ask the peer to answer at once.
func (s *Sender) WantsHurry() bool { return s.common.hurry }

// NoteHurried notes that a packet has asked for that.
func (s *Sender) NoteHurried() { s.common.hurry = false }

// HasEveryMessages reports whether any wait to be delivered.
func (s *Sender) HasEveryMessages() bool { return s.outbox.queue.Len() > 0 }

// Backlog returns the unacked snapshots, their bytes, and the cost of the queued messages.
func (s *Sender) Backlog() (records, bytes, queued int) {
	for _, each := range s.streams {
		records += len(each.base().baselines.pending)
		bytes += each.base().baselines.pendingBytes
	}
	return records, bytes, s.outbox.cost + s.datagrams.cost
}

// Progress returns how far a Latest stream has got, and for any other the zero Progress.
func (s *Sender) Progress(id uint16) Progress {
	if l, ok := s.find(id).(*latest); ok {
		return l.progressSoFar()
	}
	return Progress{}
}

// RunTimers runs the timers of every stream. There must be a session.
func (s *Sender) RunTimers() {
	s.outbox.runTimers()
	for _, each := range s.streams {
		each.runTimers()
	}
	s.datagrams.runTimers()
	s.closures.runTimers()
}

// PackStreams serves the Latest and Arrival streams, and the datagrams that are not coded yet.
func (s *Sender) PackStreams(lane transport.Lane, p *wire.Packer) {
	count := len(s.streams)
	s.firstStream[lane] = p.InTurn(s.firstStream[lane], count+1, func(i int) {
		switch {
		case i < count && s.streams[i].base().waitsForClosure == 0:
			s.streams[i].pack(lane, p)
		case i == count && lane == s.common.FastLane():
			s.datagrams.pack(p)
		}
	})
}

// PackEvery adds Every messages to a packet of the reliable lane.
func (s *Sender) PackEvery(p *wire.Packer) { s.outbox.pack(p) }

// Advance codes the newest state of a Latest stream now, if it is due, so that packing it is quick.
func (s *Sender) Advance(id uint16) {
	if l, ok := s.find(id).(*latest); ok && l.waitsForClosure == 0 {
		l.advance()
	}
}

// ShedSpare is an [env.Shedder] for snapshots that would only make a newer baseline.
func (s *Sender) ShedSpare() bool {
	for _, each := range s.streams {
		if each.base().coder.running {
			continue
		}
		if shed := each.base().baselines.shedSpareCandidate(); shed {
			return true
		}
	}
	return false
}

// ShedIdle is an [env.Shedder] for the baselines of streams that have not sent for a while.
func (s *Sender) ShedIdle() bool {
	for _, each := range s.streams {
		if shed := each.shedIdle(); shed {
			return true
		}
	}
	return false
}

// answered returns the stream that an answer is about. It is nil if that has closed since.
func (s *Sender) answered(id uint16) (stream, error) {
	each := s.find(id)
	if each == nil && s.closures.count == 0 {
		return nil, fmt.Errorf("%w: an ack for stream %d, on which nothing was sent", wire.ErrMalformed, id)
	}
	return each, nil
}

// HandleAck takes an ack of version 1.
func (s *Sender) HandleAck(a wire.Ack) error {
	each, err := s.answered(a.Stream)
	if each == nil {
		return err
	}
	if !each.base().wasSent(a.Target) {
		return fmt.Errorf("%w: an ack of snapshot %d of stream %d, which was never sent", wire.ErrMalformed, a.Target, a.Stream)
	}
	each.handleAck(ack{target: a.Target})
	return nil
}

// HandleShortAck takes an ack of version 2. Its few bits cannot tell a late ack from a false one.
func (s *Sender) HandleShortAck(rider wire.Rider) error {
	each, err := s.answered(rider.Stream)
	if each == nil {
		return err
	}
	target := each.base().baselines.expand(rider.Low)
	if each.base().wasSent(target) {
		each.handleAck(ack{target: target, heldFor: rider.Delay})
	}
	return nil
}

// HandlePartAck takes a part ack.
func (s *Sender) HandlePartAck(a wire.PartAck) error {
	each, err := s.answered(a.Stream)
	if each != nil {
		each.handlePartAck(a)
	}
	return err
}

// HandleHoldings takes the answer to a probe.
func (s *Sender) HandleHoldings(answer wire.Holdings) error {
	each, err := s.answered(answer.Stream)
	if askedAt, ok := s.common.Stamped(answer.Stamp); ok && each != nil {
		s.common.Sample(askedAt)
		each.handleHoldings(answer, askedAt)
	}
	return err
}

// HandleReceipt takes a receipt.
func (s *Sender) HandleReceipt(receipt wire.Receipt) error { return s.outbox.handleReceipt(receipt) }

// HandleShortReceipt takes a receipt that rode on another message.
func (s *Sender) HandleShortReceipt(rider wire.Rider) error {
	return s.outbox.handleShortReceipt(rider.Low)
}

// HandleResync takes a request for a resync.
func (s *Sender) HandleResync(request wire.Resync) error {
	// An honest receiver asks at most once in each MinResyncGap for a stream.
	limit := (4 + 2*len(s.streams)) * int(recoveryCalm/session.MinResyncGap)
	if count := s.requests.Add(s.common.Now(), recoveryCalm); count > limit {
		s.common.Sink.Fail(fmt.Errorf("%w: more than %d requests for a resync in %v", report.ErrMisbehaving, limit, recoveryCalm))
	}
	// A damaged delta can make the peer ask about a stream that does not exist.
	if each := s.find(request.Stream); each != nil {
		each.base().handleResync(request.Base)
	}
	return nil
}

// HandleLoss takes the peer's measure of how many shards are lost.
func (s *Sender) HandleLoss(loss int) error {
	s.common.shardLoss = loss
	return nil
}

func (s *Sender) remove(closed stream) {
	delete(s.byID, closed.base().id)
	// Every messages outlive their stream, and must not be refused for a place that it has given up.
	closed.base().place = 0
	s.streams = slices.DeleteFunc(s.streams, func(each stream) bool { return each == closed })
	for place, each := range s.streams {
		each.base().place = place
	}
}
