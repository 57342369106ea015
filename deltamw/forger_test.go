package deltamw

import (
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// forger stands in for the server, to make messages that our sender never would.
// Snapshot n has tick n and the state scene(n).
type forger struct {
	p         *pair
	delivery  Delivery
	epoch     uint64
	baselines map[uint64]codec.Baseline
}

func newForger(p *pair, delivery Delivery) *forger {
	return &forger{p: p, delivery: delivery, baselines: map[uint64]codec.Baseline{}}
}

// opening returns the full snapshot that opens an epoch.
func (f *forger) opening(target uint64) []byte {
	f.epoch = target
	return f.message(target, target, nil)
}

func (f *forger) delta(target, base uint64) []byte { return f.message(target, base, nil) }

func (f *forger) message(target, base uint64, change func(*wire.Identity)) []byte {
	f.p.Helper()
	session, state := f.p.server.session, scene(int(target))
	format := session.Formats(uint16(world)).Out
	payload, memo, err := format.Codec.Encode(nil, f.baselines[base], state)
	f.p.check(err)
	id := wire.Identity{
		Stream: uint16(world), Delivery: uint8(f.delivery), Full: base == target, Keep: true,
		Target: target, Base: base, Epoch: f.epoch, Tick: uint32(target), Format: format.ID,
	}
	if change != nil {
		change(&id)
	}
	f.baselines[target], f.p.published[id.Tick] = codec.Baseline{State: state, Memo: memo}, state
	return append(id.AppendHead(nil, uint32(base), session.Out.Checksum(wire.Sum(state), &id, payload)), payload...)
}

// answer is what the client has to say about the stream.
type answer struct {
	ack     uint64
	resyncs int
}

func (f *forger) answer() (a answer) {
	for _, packet := range f.p.emitAll(f.p.client) {
		for _, frame := range f.p.messages(packet, wire.KindAck) {
			ack, err := frame.Ack()
			f.p.check(err)
			a.ack = ack.Target
		}
		a.resyncs += len(f.p.messages(packet, wire.KindResync))
	}
	return a
}

// feed delivers a message, and checks the client's state and answer.
func (f *forger) feed(message []byte, wantTick uint32, want answer) {
	f.p.Helper()
	f.p.deliver(f.p.client, message)
	testkit.WantEqual(f.p, "the client's tick", f.p.client.newestTick(), wantTick)
	testkit.WantEqual(f.p, "the client's answer", f.answer(), want)
}
