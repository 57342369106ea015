package simulation

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport"
)

// side is one end's game. It outlives its Endpoints.
type side struct {
	*match
	index   int
	content content
	asSeen  func([]byte) []byte
	streams []*stream
	ledger  ledger
	out     *path

	end   *deltamw.Endpoint
	tap   wiretap
	audit *audit
	// connected says that this Endpoint has had a session.
	connected bool

	pool *deltamw.MemoryPool
	// skew is how far the clock that the Endpoint is told has been set.
	skew time.Duration

	refusingUntil, busyUntil, pausedUntil time.Time
}

type stream struct {
	id       deltamw.StreamID
	delivery deltamw.Delivery
	next     func() []byte
	// busy is the chance of a message in each tick.
	busy                  float64
	tick                  uint32
	serial, resets        int
	redundant, afterSends bool
	// newest is the last message that this Endpoint took.
	newest *entry
}

var errLoading = errors.New("loading a map")

func (s *side) peer() *side { return s.sides[1-s.index] }

func (s *side) clock() time.Time { return s.now.Add(s.skew) }

func (s *side) deadline() (time.Time, bool) {
	at, ok := s.end.Deadline()
	return at.Add(-s.skew), ok
}

func (s *side) newWiretap() wiretap { return newWiretap(s.plan.version(), s.plan.chained[s.index]) }

func (s *side) openStreams() {
	for range s.rng.IntN(4) + 1 - s.index {
		st := &stream{
			id:       deltamw.StreamID(len(s.streams) + pick(s.rng, 0, 10, 60_000)),
			delivery: pick(s.rng, deltamw.Latest, deltamw.Latest, deltamw.Arrival, deltamw.Every),
			next:     s.content.newStream(),
			busy:     pick(s.rng, 1, 1, 1, 0.5, 0.02),
			tick:     pick(s.rng, 0, math.MaxUint16-50, math.MaxUint32-50, s.rng.Uint32()),
		}
		if st.delivery == deltamw.Every && s.plan.lanes[s.index].Reliable == 0 {
			st.delivery = deltamw.Arrival
		}
		if s.plan.cramped {
			st.delivery = deltamw.Latest
		}
		st.afterSends = st.delivery == deltamw.Latest && chance(s.rng, 0.4)
		st.redundant = st.delivery == deltamw.Arrival && s.plan.stateSize <= 20 && s.plan.version() > 1 && !s.content.structured()
		s.streams = append(s.streams, st)
	}
}

// start gives the side a new Endpoint, which knows nothing of an earlier one.
func (s *side) start() {
	s.stop()
	config := deltamw.Config{
		Codecs:  []codec.Codec{s.content.codec},
		Lanes:   s.plan.lanes[s.index],
		Limits:  s.plan.limits[s.index],
		Rand:    instanceIDs{s.rng},
		Install: s.install,
		OnEvent: s.onEvent,

		MaxVersion: s.plan.versions[s.index],
		Chained:    s.plan.chained[s.index],
		Watched:    s.plan.watched[s.index],
		Pool:       s.pool,
	}
	for _, st := range s.streams {
		if st.redundant {
			config.Redundant = append(config.Redundant, st.id)
		}
		if st.afterSends {
			config.AfterSends = append(config.AfterSends, st.id)
		}
	}
	end, err := deltamw.NewEndpoint(config)
	check(err)
	s.end, s.tap, s.audit, s.connected = end, s.newWiretap(), newAudit(&s.peer().ledger), false
	s.ledger.session++
	for _, st := range s.streams {
		st.newest = nil
	}
	if s.index == 1 || chance(s.rng, 0.3) {
		end.Connect()
	}
}

func (s *side) stop() {
	if s.end != nil {
		stats := s.end.Stats()
		s.total.Add(&stats)
		s.end.Close()
	}
}

// instanceIDs puts half of the sessions just before the point where 16-bit numbers wrap.
type instanceIDs struct{ rng *rand.Rand }

func (r instanceIDs) Read(id []byte) (int, error) {
	for i := range id {
		id[i] = byte(r.rng.Uint32())
	}
	if chance(r.rng, 0.5) {
		id[0], id[1] = id[0]|0x80, 0xFF
	}
	return len(id), nil
}

func (s *side) install(m deltamw.Message) error {
	s.audit.exact(m)
	if s.now.Before(s.refusingUntil) && chance(s.rng, 0.8) {
		return errLoading
	}
	return nil
}

func (s *side) onEvent(ev deltamw.Event) {
	s.logf("side %d: %v, stream %d, reason %v, error %v", s.index, ev.Kind, ev.Stream, ev.Reason, ev.Err)
	if ev.Kind != deltamw.EventConnected {
		return
	}
	s.tap = s.newWiretap()
	if s.connected {
		s.ledger.session++
	}
	s.connected = true
}

// play hands over one tick's messages.
func (s *side) play() {
	for _, st := range s.streams {
		if !s.now.Before(s.pausedUntil) && chance(s.rng, st.busy) {
			for range pick(s.rng, 1, 1, 1, 1, 3) {
				s.handOver(st)
			}
		}
	}
}

func (s *side) handOver(st *stream) *entry {
	state := st.next()
	st.tick++
	st.serial++
	var err error
	switch st.delivery {
	case deltamw.Latest:
		err = s.end.Publish(st.id, st.tick, state)
	case deltamw.Arrival:
		err = s.end.Post(st.id, st.tick, state)
	case deltamw.Every:
		err = s.end.SendAt(st.id, st.tick, state)
	}
	s.logf("side %d: %v stream %d, tick %d, %d bytes: %v", s.index, st.delivery, st.id, st.tick, len(state), err)
	switch {
	case errors.Is(err, deltamw.ErrPeerRestarted) && s.plan.restarts:
		s.end.Reset(st.id)
		return nil
	case errors.Is(err, deltamw.ErrQueueFull), errors.Is(err, deltamw.ErrMemory) && s.plan.shortOfMemory(s.index):
		return nil
	}
	check(err)
	e := &entry{stream: st.id, bytes: s.asSeen(state), serial: st.serial, resets: st.resets, session: s.ledger.session, at: s.now, ordered: st.redundant}
	if s.plan.version() > 1 {
		e.tick = st.tick
		if st.afterSends && len(s.ledger.every) > 0 && s.ledger.every[len(s.ledger.every)-1].session == s.ledger.session {
			e.after = len(s.ledger.every)
		}
	}
	st.newest = e
	if st.delivery == deltamw.Every {
		s.ledger.every = append(s.ledger.every, e)
	} else {
		s.ledger.ticks[stamp{st.id, st.tick}] = e
	}
	return e
}

// reset calls Reset once the stream's messages have left, so that each clearly belongs to one epoch.
func (s *side) reset(st *stream) {
	if s.flush(); s.end.Stats().QueuedBytes == 0 && st.delivery == deltamw.Arrival {
		st.resets++
	}
	s.end.Reset(st.id)
}

// closeStream closes a stream. Its next message opens it again.
func (s *side) closeStream(st *stream) {
	s.end.CloseStream(st.id)
	st.newest = nil
}

func (s *side) handle(packet []byte) {
	s.tap.arrives(packet)
	err := s.end.Handle(packet, s.clock())
	switch {
	case err == nil, errors.Is(err, errLoading):
	case errors.Is(err, deltamw.ErrClosed):
		failf("side %d closed: %v", s.index, err)
	case errors.Is(err, deltamw.ErrMemory) && s.plan.shortOfMemory(s.index):
	case s.plan.lossyLanes && strings.Contains(err.Error(), "the block of message"):
		// A lane that was promised to keep order has delayed a block until its five-bit number came round again.
	case !s.plan.corrupts && !s.plan.restarts:
		failf("side %d refused an undamaged message: %v", s.index, err)
	}
	s.checkBounds()
}

func (s *side) takeIncoming() {
	if s.now.Before(s.busyUntil) {
		return
	}
	for m := range s.end.Incoming() {
		s.logf("side %d takes %v stream %d, tick %d", s.index, m.Delivery, m.Stream, m.Tick)
		s.audit.take(m)
	}
}

func (s *side) flush() {
	sent := 0
	for packet := range s.end.Outgoing(s.clock()) {
		check(s.plan.lanes[s.index].Check(packet.Lane, len(packet.Bytes)))
		s.tap.leaves(packet.Bytes)
		s.logPacket(s.index, packet)
		if s.plan.lossyLanes {
			packet.Lane = transport.Unreliable
		}
		s.out.send(s.now, packet.Lane, packet.Bytes)
		sent++
		if sent > 100_000 {
			failf("side %d does not stop sending", s.index)
		}
	}
	check(s.end.Err())
	if deadline, ok := s.deadline(); ok && !deadline.After(s.now) {
		failf("side %d has nothing to send, but its deadline has come", s.index)
	}
	s.checkBounds()
}

func (s *side) checkBounds() {
	limits, stats := &s.plan.limits[s.index], s.end.Stats()
	memory, records := int64(orDefault(limits.Memory, 32<<20)), int64(orDefault(limits.PendingRecords, 32))
	if s.plan.chained[s.index] {
		records *= 4
	}
	if stats.Memory > memory {
		failf("side %d holds %d bytes, its limit is %d", s.index, stats.Memory, memory)
	}
	if stats.PendingRecords > records*int64(len(s.streams)) {
		failf("side %d has %d pending records on %d streams, its limit is %d each", s.index, stats.PendingRecords, len(s.streams), records)
	}
	if w, ok := s.content.codec.(*witness); ok && w.live.Load()*int64(w.memoSize) > stats.Memory {
		failf("side %d holds %d memos, but owns up to only %d bytes", s.index, w.live.Load(), stats.Memory)
	}
}

func orDefault(limit, fallback int) int {
	if limit == 0 {
		return fallback
	}
	return limit
}
