package simulation

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// match is one seed's run: two games, the network between them, and the clock.
type match struct {
	rng        *rand.Rand
	plan       plan
	sides      [2]*side
	start, now time.Time
	nextTick   time.Time
	total      deltamw.Stats
	log        func(format string, args ...any)
}

// violation is a broken promise. It unwinds the match as a panic, from however deep a hook.
type violation string

func failf(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func check(err error) {
	if err != nil {
		failf("%v", err)
	}
}

func run(tb testing.TB, seed uint64, log func(string, ...any)) (total deltamw.Stats, err error) {
	m := &match{rng: rand.New(rand.NewPCG(seed, 0)), start: time.Unix(1e9, 0), log: log}
	m.now, m.nextTick, m.plan = m.start, m.start, newPlan(m.rng)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("%s at %v: %s", m.plan.codec, m.now.Sub(m.start), cause)
		default:
			tb.Logf("-seed %d panics", seed)
			panic(cause)
		}
	}()
	m.logf("%+v", m.plan)
	m.setUp(tb)
	for m.now.Sub(m.start) < m.plan.length {
		if m.step() {
			m.injectFault()
			m.sides[0].play()
			m.sides[1].play()
		}
	}
	m.heal()
	m.converge()
	m.keepPace()
	m.rest()
	m.tearDown()
	return m.total, nil
}

func (m *match) setUp(tb testing.TB) {
	contents := newContent(tb, m.rng, &m.plan)
	for i := range m.sides {
		m.sides[i] = &side{
			match: m, index: i, content: contents[i], asSeen: contents[i].asSeenBy(contents[1-i]),
			ledger: ledger{ticks: map[stamp]*entry{}}, out: newPath(m.rng, m.plan.network[i]),
		}
	}
	for _, s := range m.sides {
		if m.plan.pooled {
			s.pool = deltamw.NewMemoryPool(int64(pick(m.rng, 8, 16)) * largestState)
		}
		s.openStreams()
		s.start()
	}
}

// step moves to the next moment at which anything happens, and reports whether that is a tick.
func (m *match) step() (tick bool) {
	next := m.nextTick
	sooner := func(at time.Time, ok bool) {
		if ok && at.Before(next) {
			next = at
		}
	}
	for _, s := range m.sides {
		sooner(s.out.deadline())
		if !m.plan.polled[s.index] {
			sooner(s.deadline())
		}
	}
	m.now = later(m.now, next)
	tick = !m.now.Before(m.nextTick)
	if tick {
		m.nextTick = m.now.Add(m.plan.tick)
	}
	for _, s := range m.sides {
		for {
			packet, ok := s.peer().out.receive(m.now)
			if !ok {
				break
			}
			s.handle(packet)
		}
		if deadline, ok := s.deadline(); tick || !m.plan.polled[s.index] && ok && !deadline.After(m.now) {
			s.takeIncoming()
			s.flush()
		}
	}
	return tick
}

// injectFault strikes about once in 50 ticks.
func (m *match) injectFault() {
	if len(m.plan.faults) == 0 || !chance(m.rng, 0.02) {
		return
	}
	kind, s := pick(m.rng, m.plan.faults...), m.sides[m.rng.IntN(2)]
	until := m.now.Add(upTo(m.rng, pick(m.rng, 200*time.Millisecond, time.Second, 5*time.Second)))
	m.logf("fault %d at side %d, until %v", kind, s.index, until.Sub(m.start))
	switch kind {
	case outage:
		s.out.downUntil = until
		if chance(m.rng, 0.5) {
			s.peer().out.downUntil = until
		}
	case restart:
		s.start()
		// A game that watches its peer notices the restart, which an idle Endpoint then does not.
		if m.plan.watched[1-s.index] || chance(m.rng, 0.5) {
			m.reconnect(s.peer())
		}
	case reattach:
		m.reconnect(s, s.peer())
	case reset:
		if len(s.streams) > 0 {
			s.reset(pick(m.rng, s.streams...))
		}
	case refusal:
		s.refusingUntil = until
	case slowGame:
		s.busyUntil = until
	case pause:
		s.pausedUntil = until
	case weather:
		s.out.configure(m.plan.newWeather(m.rng))
	case closeStream:
		if len(s.streams) > 0 {
			s.closeStream(pick(m.rng, s.streams...))
		}
	case clockStep:
		s.skew += pick(m.rng, -24*time.Hour, -time.Minute, -time.Second, -30*time.Millisecond, 100*time.Millisecond, 5*time.Second)
		s.flush()
	}
}

func (m *match) reconnect(told ...*side) {
	for _, s := range m.sides {
		s.out.reconnect()
	}
	for _, s := range told {
		if chance(m.rng, 0.3) {
			m.plan.lanes[s.index] = m.plan.otherLanes
		}
		check(s.end.Reattach(m.plan.lanes[s.index], s.clock()))
	}
}

// heal ends every fault but the delay. What is queued on a reliable lane still takes its time.
func (m *match) heal() {
	m.logf("the network heals")
	for _, s := range m.sides {
		s.out.configure(netsim.Config{Delay: s.out.weather.Delay})
		s.out.downUntil, s.refusingUntil, s.busyUntil = time.Time{}, time.Time{}, time.Time{}
	}
	for drained := later(m.sides[0].out.freeAt, m.sides[1].out.freeAt); m.now.Before(drained); {
		m.step()
	}
}

// converge wants the last state of each stream and every Every message to
// arrive with no further call from the game, and then a new message of each stream.
func (m *match) converge() {
	m.await("the last messages", m.current)
	for _, s := range m.sides {
		for _, st := range s.streams {
			// A datagram may be the one that finds a missing baseline, so the game keeps posting.
			var fresh *entry
			first, postedAt := st.serial+1, time.Time{}
			m.await(fmt.Sprintf("a new message of stream %d", st.id), func() bool {
				if fresh == nil || st.delivery == deltamw.Arrival && m.now.Sub(postedAt) > time.Second {
					fresh, postedAt = s.handOver(st), m.now
				}
				got := s.peer().audit.newest[st.id]
				return fresh != nil && m.current() && (st.delivery == deltamw.Every || got != nil && got.serial >= first)
			})
		}
	}
}

func (m *match) current() bool {
	for _, s := range m.sides {
		audit := s.peer().audit
		if !s.end.Connected() || !audit.hasAllOf(s.ledger.session) {
			return false
		}
		for _, st := range s.streams {
			if st.delivery == deltamw.Latest && st.newest != nil && audit.newest[st.id] != st.newest {
				return false
			}
		}
	}
	return true
}

func (m *match) roundTrip() time.Duration {
	return m.sides[0].out.weather.Delay + m.sides[1].out.weather.Delay + 2*m.plan.tick
}

func (m *match) queued() int64 {
	return m.sides[0].end.Stats().QueuedBytes + m.sides[1].end.Stats().QueuedBytes
}

// await calls it a stall if done takes a hundred round trips, or for that long nothing is installed.
func (m *match) await(what string, done func() bool) {
	patience := 10*time.Second + 20*m.roundTrip()
	installed, progressAt, queued := uint64(0), m.now, m.queued()
	for began := m.now; !done(); {
		for !m.step() {
			continue
		}
		if n := m.sides[0].end.Stats().Installed + m.sides[1].end.Stats().Installed; n != installed {
			installed, progressAt = n, m.now
		}
		// A long queue takes a round trip for each Limits.QueueBytes of the peer.
		if n := m.queued(); n < queued {
			queued, began = n, m.now
		}
		if m.now.Sub(progressAt) > patience || m.now.Sub(began) > 30*patience {
			failf("stall: %v after the network healed, still waiting for %s", m.now.Sub(began), what)
		}
	}
}

// rest wants the traffic to fall to keep-alives, and nothing to stay pending.
func (m *match) rest() {
	m.plan.tick = 100 * time.Millisecond
	m.await("the last acks", func() bool {
		a, b := m.sides[0].end.Stats(), m.sides[1].end.Stats()
		return a.PendingRecords+a.QueuedBytes+b.PendingRecords+b.QueuedBytes == 0
	})
	sentUntil := func(wait time.Duration) uint64 {
		for until := m.now.Add(wait); m.now.Before(until); {
			m.step()
		}
		return m.sides[0].end.Stats().SentPackets + m.sides[1].end.Stats().SentPackets
	}
	if before, after := sentUntil(5*time.Second), sentUntil(5*time.Second); after-before > 30 {
		failf("an idle connection sent %d packets in 5 s", after-before)
	}
}

func (m *match) tearDown() {
	for _, s := range m.sides {
		s.stop()
		if w, ok := s.content.codec.(*witness); ok && w.live.Load() != 0 || s.end.Stats().Memory != 0 {
			failf("side %d holds memos or %d bytes after Close", s.index, s.end.Stats().Memory)
		}
		if s.pool != nil && s.pool.Used() != 0 {
			failf("side %d has left %d bytes in its pool", s.index, s.pool.Used())
		}
	}
}

func (m *match) logf(format string, args ...any) {
	if m.log != nil {
		m.log("%v "+format, append([]any{m.now.Sub(m.start)}, args...)...)
	}
}

func (m *match) logPacket(side int, packet deltamw.Packet) {
	for rest := packet.Bytes; m.log != nil && len(rest) > 0; {
		var frame wire.Frame
		frame, rest, _ = wire.Split(rest, m.plan.version())
		m.logf("side %d sends, %v, riders [% x], %d bytes: % x", side, packet.Lane, []byte(frame.Riders), len(frame.Bytes), frame.Bytes[:min(len(frame.Bytes), 14)])
	}
}
