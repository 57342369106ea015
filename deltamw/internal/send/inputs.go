package send

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// maxInputAge is how long an input is repeated. A later one is of no use to a simulation.
const maxInputAge = time.Second

type input struct {
	state *store.Bytes
	tick  uint32
	at    path.Instant
}

// inputs is a stream of small datagrams that repeats its unacked ones in every packet.
// With a peer of version 1 it is a plain stream of datagrams.
type inputs struct {
	arrival
	// unacked has the inputs numbered from first. The last unsent of them have not left yet.
	unacked ring.Queue[input]
	first   uint64
	unsent  int
	sentAt  path.Instant
}

func (s *inputs) accept(sub Submission) { s.queue.push(s, sub) }

func (s *inputs) open(first uint64, cause report.Reason) {
	s.clear()
	s.first = first
	s.arrival.open(first, cause)
}

func (s *inputs) free() {
	s.clear()
	s.arrival.free()
}

func (s *inputs) clear() {
	for s.unacked.Len() > 0 {
		s.forgetOldest()
	}
}

func (s *inputs) forgetOldest() {
	s.Account.Release(s.unacked.Pop().state)
	s.first++
	s.unsent = min(s.unsent, s.unacked.Len())
}

func (s *inputs) giveUpOldest(reason report.Reason) {
	s.forgetOldest()
	s.Drop(s.id, reason)
}

func (s *inputs) holdsUp() bool { return s.unsent == wire.MaxInputs || s.arrival.holdsUp() }

func (s *inputs) launch(sub Submission) {
	if s.session.Version == 1 {
		s.arrival.launch(sub)
		return
	}
	state, err := s.prepare(sub)
	if err != nil {
		s.Sink.Drop(s.id, report.ReasonOf(err), err)
		return
	}
	defer state.Release()
	if s.unacked.Len() == wire.MaxInputs {
		s.giveUpOldest(report.QueueFull)
	}
	s.unacked.Push(input{state: s.Account.Retain(state), tick: sub.Tick, at: s.Now()})
	s.unsent++
	s.baselines.next++
}

// prepare returns, with a reference, an input as the peer will get it.
func (s *inputs) prepare(sub Submission) (*store.Bytes, error) {
	if err := s.checkSize(s.id, len(sub.State.B)); err != nil {
		return nil, err
	}
	if err := s.checkPlace(s.id, s.place); err != nil {
		return nil, err
	}
	state, err := cutToSchema(s.coder.format, s.id, sub)
	if err != nil {
		return nil, err
	}
	if made := s.makeRoom(state); !made {
		state.Release()
		return nil, s.NoRoom(s.id, len(sub.State.B))
	}
	return state, nil
}

func (s *inputs) pack(lane transport.Lane, p *wire.Packer) {
	s.arrival.pack(lane, p)
	if lane != s.FastLane() || s.unacked.Len() == 0 {
		return
	}
	if s.unsent == 0 {
		// The game has paused, so no new input will bring the last ones again.
		if due := s.Run(path.TimerRetry, s.sentAt.Add(s.RTT.Timeout()+s.session.AckDelay())); !due {
			return
		}
	}
	entries := store.Borrow()
	defer entries.Return()
	count := s.fill(entries, p.Limit()-wire.MaxInputsOverhead)
	if count == 0 {
		return
	}
	message := store.Borrow()
	defer message.Return()
	message.B = wire.Inputs{Stream: s.id, First: s.first, Entries: entries.B}.Append(message.B, &s.session.Out)
	if added := p.Add(message.B); added {
		s.noteSent(count, len(entries.B), len(message.B))
	}
}

// fill codes as many inputs as fit room, and returns their number. It gives up old ones
// if those would leave no room for a new one.
func (s *inputs) fill(entries *store.Scratch, room int) (count int) {
	for s.unacked.Len() > 0 {
		entries.B = entries.B[:0]
		var before wire.Input
		count = 0
		for count < s.unacked.Len() {
			next := wire.Input{Tick: s.unacked.At(count).tick, Bytes: s.unacked.At(count).state.B}
			longer := next.AppendAfter(entries.B, before)
			if len(longer) > room {
				break
			}
			entries.B = longer
			before = next
			count++
		}
		switch {
		case count == s.unacked.Len() || count > s.unacked.Len()-s.unsent:
			return count
		case count == 0:
			size := len(s.unacked.At(0).state.B)
			s.forgetOldest()
			s.Sink.Drop(s.id, report.TooLarge, fmt.Errorf("stream %d: an input of %d bytes does not fit a packet: %w", s.id, size, report.ErrTooLarge))
		default:
			s.giveUpOldest(report.QueueFull)
		}
	}
	return 0
}

func (s *inputs) noteSent(count, payload, size int) {
	s.sentAt = s.Now()
	from := s.unacked.Len() - s.unsent
	if from == count {
		s.Counters.Retries++
	} else {
		s.Counters.Deltas += uint64(count - from)
		s.Counters.PayloadBytes += uint64(payload)
		s.Counters.HeaderBytes += uint64(size - payload)
	}
	for i := from; i < count && s.Observed; i++ {
		in := s.unacked.At(i)
		message := report.Message{Stream: s.id, Delivery: wire.Arrival, Tick: in.tick, Bytes: in.state.B}
		s.Sink.Carried(message, true, float64(size)/float64(count-from))
	}
	s.unsent = s.unacked.Len() - count
	if s.FastLane() == transport.Reliable {
		for range count {
			s.forgetOldest()
		}
	}
}

func (s *inputs) handleAck(a ack) {
	if s.session.Version == 1 {
		s.arrival.handleAck(a)
		return
	}
	sent := s.first + uint64(s.unacked.Len()-s.unsent)
	if a.target < s.first || a.target >= sent {
		return
	}
	s.sampleRoundTrip(&record{timed: true, sentAt: s.unacked.At(int(a.target - s.first)).at}, a)
	for s.first <= a.target {
		s.forgetOldest()
	}
	s.Sink.Converged()
}

func (s *inputs) runTimers() {
	s.arrival.runTimers()
	for s.unacked.Len() > 0 {
		if expired := s.Run(path.TimerPendingAge, s.unacked.At(0).at.Add(min(maxInputAge, s.Limits.PendingAge))); !expired {
			return
		}
		s.giveUpOldest(report.PendingAge)
	}
}
