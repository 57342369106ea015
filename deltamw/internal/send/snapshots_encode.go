package send

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// keeping says whether a snapshot gets a record, and whether that is a candidate for the baseline.
type keeping int

const (
	// recordIfKept gives a record only to a snapshot that is worth keeping.
	recordIfKept keeping = iota
	// recordAlways gives every snapshot a record, and keeps those that are worth it.
	recordAlways
	keepAlways
)

// draft is a state about to be coded.
type draft struct {
	Submission
	// base is the record to code against. Without a snapshot, the message is full.
	base    record
	keeping keeping
	lane    transport.Lane
}

// encode gives a state the stream's next number, and makes its message, which the caller cuts.
func (s *snapshots) encode(d draft) (*outbound, error) {
	if err := s.checkSize(s.id, len(d.State.B)); err != nil {
		return nil, err
	}
	if err := s.checkPlace(s.id, s.place); err != nil {
		return nil, err
	}
	state, err := cutToSchema(s.coder.format, s.id, d.Submission)
	if err != nil {
		return nil, err
	}
	defer state.Release()
	result, why := s.coder.compress(s.common, d.Share, d.base.snapshot, state)
	keep := s.keeps(d.keeping, result.snapshot)
	made := s.makeRoomFor(result, keep)
	if !made && keep && s.maySendUnkept(d) {
		keep = false
		made = s.makeRoomFor(result, keep)
	}
	if !made {
		// The raw state needs no memory beyond what it has now.
		result.release()
		result = uncoded(state)
		why = report.Memory
		keep = d.keeping != recordIfKept && (keep || d.keeping == keepAlways)
	}
	defer result.release()
	if made := s.makeRoomFor(result, keep); !made {
		return nil, s.NoRoom(s.id, len(state.B))
	}

	m := s.number(d, result, keep)
	if d.base.snapshot == nil {
		m.full = s.cause
	} else if m.raw {
		m.full = why
	}
	if keep || d.keeping != recordIfKept {
		r := record{target: m.target, tick: d.Tick, size: m.size(), timed: true}
		if keep {
			r.snapshot = result.snapshot
		}
		s.baselines.add(r)
	}
	if s.Observed {
		s.Sink.Carried(report.Message{Stream: s.id, Delivery: s.delivery, Tick: d.Tick, Bytes: d.State.B}, true, float64(m.size()))
	}
	return m, nil
}

func (s *snapshots) keeps(how keeping, snapshot *store.Snapshot) bool {
	b := &s.baselines
	switch how {
	case keepAlways:
		return true
	case recordAlways:
		return b.worthKeeping(snapshot)
	}
	s.noteThrottled(!b.hasRoomForRecord(len(snapshot.State.B), s.session.Records))
	return !s.throttled && b.worthKeeping(snapshot)
}

// maySendUnkept reports whether a snapshot whose memo finds no room had better go compressed and not be
// kept, than raw. A Latest stream that keeps none needs a resync, which is paced, for each state.
func (s *snapshots) maySendUnkept(d draft) bool {
	if d.keeping != keepAlways {
		return true
	}
	return s.session.Version > 1 && len(d.State.B) > maxLightBytes
}

func (s *snapshots) makeRoomFor(result coded, keep bool) (made bool) {
	need := func() int {
		switch {
		case keep:
			return result.payload.Size() + s.Account.SnapshotCost(result.snapshot)
		case result.payload == nil:
			return s.Account.Cost(result.snapshot.State)
		}
		return result.payload.Size()
	}
	// Shedding must not end the epoch that this snapshot is of.
	s.usedAt = s.Now()
	made = s.MakeRoom(need)
	baseline := s.baselines.confirmed.snapshot
	if !made && keep && s.delivery == wire.Latest && baseline != nil && need()-baseline.Size() <= s.Account.Free() {
		// Unless this snapshot is lost, it replaces the baseline before that is needed again.
		s.baselines.dropConfirmed()
		made = s.MakeRoom(need)
	}
	return made
}

// number makes the message of a coded state.
func (s *snapshots) number(d draft, result coded, keep bool) *outbound {
	b := &s.baselines
	if b.epoch == 0 {
		b.epoch = b.next
	}
	raw := result.payload == nil
	id := wire.Identity{
		Stream: s.id, Delivery: s.delivery, Keep: keep, Raw: raw, Full: raw || d.base.snapshot == nil,
		Target: b.next, Base: max(d.base.target, b.epoch), Epoch: b.epoch,
		Order: d.order, Tick: d.Tick, Format: s.coder.format.ID,
	}
	b.next++
	m := newOutbound(s.common, &id, result, d.lane)
	checksum := s.session.Out.Checksum(result.snapshot.State.Sum, &id, m.payload.B)
	switch {
	case s.session.Version == 1:
		m.head = id.AppendHead(m.head, d.base.tick, checksum)
	case d.base.snapshot == nil:
		m.head = id.AppendStandaloneHead(m.head, checksum)
	default:
		m.head = id.AppendShortHead(m.head, d.base.tick, checksum)
	}
	return m
}
