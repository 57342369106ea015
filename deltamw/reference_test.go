package deltamw

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestReferenceExchange(t *testing.T) {
	p := version1.newPair(t)
	f := newForger(p, Latest)
	f.feed(f.opening(8), 8, answer{ack: 8})

	f.feed(f.delta(10, 8), 10, answer{ack: 10})
	f.feed(f.delta(12, 10), 12, answer{ack: 12})

	f.feed(f.delta(11, 8), 12, answer{})
	testkit.WantEqual(t, "stale drops", p.client.Stats().Drops.Of(ReasonStale), 1)

	f.delta(13, 12)
	f.feed(f.delta(14, 13), 12, answer{})
	p.now = p.now.Add(249 * time.Millisecond)
	testkit.WantEqual(t, "while it waits", f.answer(), answer{})
	p.now = p.now.Add(time.Millisecond)
	testkit.WantEqual(t, "after the wait", f.answer(), answer{resyncs: 1})
	testkit.WantEqual(t, "errors", p.client.Stats().Errors, 0)
}

func (p *pair) wantPending(packets ...[]byte) {
	p.Helper()
	stats := p.server.Stats()
	testkit.WantEqual(p, "pending records", stats.PendingRecords, int64(len(packets)))
	testkit.WantEqual(p, "pending bytes", stats.PendingBytes, int64(len(slices.Concat(packets...))))
}

func TestReferenceOnlyATransportAckCame(t *testing.T) {
	p := version1.newPair(t, Config{Lanes: streamLane})
	s8 := p.exchange(scene(8))
	// The reliable lane has delivered it, but the game has not passed it to Handle.
	d10 := p.next(scene(10))
	d12 := p.next(scene(12))
	p.wantDelta(d12, s8)
	p.wantPending(d10, d12)
	testkit.WantEqual(t, "the client's tick", p.client.newestTick(), 1)
}

func TestReferenceTheApplicationAckWasLost(t *testing.T) {
	p := version1.newPair(t)
	s8 := p.exchange(scene(8))
	d10 := p.next(scene(10))
	p.deliver(p.client, d10)
	p.emit(p.client)
	d12 := p.next(scene(12))
	p.wantDelta(d12, s8)
	p.wantPending(d10, d12)

	p.deliver(p.client, d12)
	p.deliver(p.server, p.emit(p.client))
	p.wantCurrent()
	p.wantPending()
}

func TestReferenceADuplicate(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(8))
	d10 := p.next(scene(10))
	p.deliver(p.client, d10)
	p.emit(p.client)
	p.wantPending(d10)

	p.deliver(p.client, d10)
	p.deliver(p.server, p.emit(p.client))
	testkit.WantEqual(t, "installs", len(p.client.taken), 2)
	p.wantCurrent()
	p.wantPending()
}

func TestReferenceADeltaOvertakesItsBase(t *testing.T) {
	p := version1.newPair(t)
	f := newForger(p, Latest)
	f.feed(f.opening(8), 8, answer{ack: 8})
	d10, d12 := f.delta(10, 8), f.delta(12, 10)
	before := p.client.Stats().Memory

	f.feed(d12, 8, answer{})
	testkit.WantBetween(t, "bytes waiting", p.client.Stats().Memory-before, 1, 64)
	f.feed(d10, 12, answer{ack: 12})
	testkit.WantEqual(t, "installs", p.client.Stats().Installed, 3)
	p.run(time.Second)
	testkit.WantEqual(t, "deltas given up", p.client.Stats().Drops.Of(ReasonMissingBaseline), 0)
}

func TestReferenceAnotherSchema(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(8))
	d10 := p.next(scene(10))

	f := newForger(p, Latest)
	f.epoch = p.nextTarget()
	err := p.client.Handle(f.message(f.epoch, f.epoch, func(id *wire.Identity) { id.Format++ }), p.now)
	testkit.WantError(t, err, ErrFormat, "stream 1", "learned")
	p.take(p.client)
	testkit.WantEqual(t, "the client's tick", p.client.newestTick(), 1)
	testkit.WantEqual(t, "the client's answer", f.answer(), answer{})
	p.wantPending(d10)
}

func TestReferenceANewGeneration(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(8))
	old := p.next(scene(10))
	p.server.Reset(world)
	opening := p.next(scene(12))
	p.wantPending(opening)

	p.deliver(p.client, opening, old)
	p.deliver(p.server, p.emit(p.client))
	p.wantCurrent()
	p.wantPending()
	testkit.WantEqual(t, "drops of the old epoch", p.client.Stats().Drops.Of(ReasonOldEpoch), 1)
}

// lowIDs makes instance ids whose streams start a few numbers before the 16-bit wrap.
type lowIDs struct{ count byte }

func (r *lowIDs) Read(id []byte) (int, error) {
	r.count++
	return copy(id, []byte{0xFB, 0xFF, r.count, 0, 0, 0, 0, 0}), nil
}

func TestReferenceTheSequenceWraps(t *testing.T) {
	p := version1.newPair(t, Config{Rand: new(lowIDs)})
	base := p.exchange(scene(0))
	testkit.WantEqual(t, "the first number", p.snapshotIn(base).Target, math.MaxUint16-3)
	var deltas [][]byte
	for n := range 8 {
		deltas = append(deltas, p.next(scene(n+1)))
		p.wantDelta(deltas[n], base)
	}
	p.wantPending(deltas...)

	p.deliver(p.client, deltas[5], deltas[1])
	p.deliver(p.server, p.emit(p.client))
	testkit.WantEqual(t, "the client's tick", p.client.newestTick(), 7)
	p.wantPending(deltas[6:]...)
	p.wantDelta(p.exchange(scene(9)), deltas[5])
	p.wantCurrent()
	p.wantPending()
}
