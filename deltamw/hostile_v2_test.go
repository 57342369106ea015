package deltamw

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const hostileMemory = 1 << 20

// midMatch returns a pair of version 2 that has every kind of message on its way.
func midMatch(tb testing.TB, twoLanes bool, record func(Packet) bool) *pair {
	config := quick(bothLanes)
	if !twoLanes {
		config = chained(streamLane)
	}
	config.Rand = new(lowIDs)
	config.Limits = Limits{Snapshot: 16 << 10, Memory: hostileMemory, Streams: 8, Errors: 1 << 20}
	config.Redundant = []StreamID{inputs}
	config.AfterSends = []StreamID{world}
	p := version2.newPair(tb, config)
	p.client.lose = record
	for n := range 14 {
		for _, end := range p.ends() {
			end.playAllKinds(n)
		}
		p.run(frameTime)
	}
	return p
}

// playAllKinds plays one tick. A peer that breaks the rules may have its calls refused.
func (e *testEnd) playAllKinds(n int) {
	tick := uint32(1000 + n)
	_ = errors.Join(e.Publish(world, tick, scene(n)), e.Post(sounds, tick, testkit.Noise(1, n%6*1300)), e.Post(inputs, tick, []byte{byte(n)}),
		e.Send(events, testkit.Noise(1, n%3*700)), e.Publish(9, tick, nil))
	if n%5 == 4 {
		e.CloseStream(9)
	}
}

// endure has the server handle packets that the client has sealed, in the middle of a match.
func (p *pair) endure(packets [][]byte) {
	for n, packet := range packets {
		_ = p.server.Handle(sealV2(packet, &p.client.session.Out), p.now)
		p.server.playAllKinds(n)
		p.take(p.server)
		p.drain(p.server, p.now)
		p.run(frameTime)
		testkit.WantBetween(p, "memory", p.server.Stats().Memory, 0, hostileMemory)
	}
	p.settle()
}

// sealV2 gives each message of a packet the checksum that the peer would, but for snapshots and blocks.
func sealV2(packet []byte, key *wire.Key) []byte {
	packet = slices.Clone(packet)
	seed := seedOf(key)
	for rest := packet; len(rest) > 0; {
		frame, after, err := wire.Split(rest, 2)
		if err != nil {
			break
		}
		rest = after
		if frame.Kind < wire.KindHello && frame.Kind != wire.KindNamedBlock {
			end := len(frame.Bytes) - 4
			sum := crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), frame.Bytes[:end])
			binary.LittleEndian.PutUint32(frame.Bytes[end:], sum^wire.Sum(frame.Riders))
		}
	}
	return packet
}

// FuzzHandleInVersion2 changes the packets of a match, and seals what has a checksum of its own.
func FuzzHandleInVersion2(f *testing.F) {
	for _, twoLanes := range []bool{false, true} {
		midMatch(f, twoLanes, func(packet Packet) bool {
			f.Add(twoLanes, append(binary.LittleEndian.AppendUint16(nil, uint16(len(packet.Bytes))), packet.Bytes...))
			return false
		})
	}
	f.Fuzz(func(t *testing.T, twoLanes bool, script []byte) {
		var packets [][]byte
		for len(script) > 2 && len(packets) < 100 {
			size := min(int(binary.LittleEndian.Uint16(script)), len(script)-2)
			packets = append(packets, script[2:2+size])
			script = script[2+size:]
		}
		midMatch(t, twoLanes, nil).endure(packets)
	})
}

// liar makes well-formed messages with right checksums, whose numbers are near the true ones.
type liar struct {
	p      *pair
	script []byte
}

func (l *liar) below(n int) int {
	if len(l.script) == 0 {
		return 0
	}
	choice := int(l.script[0]) % n
	l.script = l.script[1:]
	return choice
}

func (l *liar) near(n uint64) uint64 {
	if l.below(32) == 31 {
		return wire.MaxNumber - uint64(l.below(3))
	}
	return n + uint64(l.below(40))
}

func (l *liar) message() []byte {
	key := &l.p.client.session.Out
	stream := uint16(l.below(12))
	theirs := l.near(l.p.client.session.FirstNumber())
	ours := l.near(l.p.server.session.FirstNumber())
	data := make([]byte, 1+l.below(4)*l.below(256))
	count := 1 + l.below(4)
	switch l.below(14) {
	case 0, 1:
		return l.snapshot(stream, theirs, data)
	case 2:
		return l.block(stream, data)
	case 3:
		return wire.Restart{Number: l.near(0), First: l.near(0)}.Append(nil, key)
	case 4:
		return wire.Piece{Number: l.near(0), Data: data}.Append(nil, key)
	case 5:
		return wire.Shard{Stream: stream, Target: theirs, Count: count, Index: l.below(2 * count), Padding: l.below(count), Data: data}.Append(nil, key)
	case 6:
		return wire.Inputs{Stream: stream, First: theirs, Entries: wire.Input{Bytes: data}.AppendAfter(nil, wire.Input{})}.Append(nil, key)
	case 7:
		return wire.Closure{Stream: stream, Bound: theirs}.Append(nil, key, wire.KindCloseStream)
	case 8:
		return wire.Closure{Stream: stream, Bound: ours}.Append(nil, key, wire.KindStreamClosed)
	case 9:
		taken := l.near(0)
		receipt := wire.Receipt{Taken: taken, Arrived: taken + uint64(l.below(5)), Stamp: l.near(500), Next: l.near(0), Broken: l.below(2) == 1}
		return receipt.Append(nil, key, 2)
	case 10:
		probe := wire.Probe{Stream: stream, Stamp: l.p.server.env.Stamp() - uint64(l.below(200)), Base: ours}
		return wire.Holdings{Probe: probe, HoldsBase: l.below(2) == 1, Newest: ours + uint64(l.below(5))}.Append(nil, key)
	case 11:
		return wire.PartAck{Stream: stream, Target: ours, Leading: l.below(8), Later: []byte{byte(l.below(256))}}.Append(nil, key)
	case 12:
		return wire.AppendLoss(wire.Resync{Stream: stream, Base: uint16(ours)}.Append(nil, key), key, l.below(256))
	}
	return wire.AppendEmpty(wire.Riders{}.WithAck(stream, ours, wire.AckDelayStep).WithReceipt(l.near(0)).WithHurry(), key)
}

// snapshot returns a raw state, which stands alone or takes its numbers from a baseline that may be held.
func (l *liar) snapshot(stream uint16, base uint64, state []byte) []byte {
	session := l.p.client.session
	id := wire.Identity{
		Stream: stream, Delivery: uint8(l.below(2)), Full: true, Raw: true, Keep: l.below(4) > 0,
		Base: base, Target: base + uint64(l.below(40)), Epoch: session.FirstNumber(),
		Order: uint64(l.below(30)), Format: session.Usual.Out.ID,
	}
	if l.below(4) == 0 {
		id.Epoch = base
	}
	checksum := session.Out.Checksum(wire.Sum(state), &id, state)
	if l.below(2) == 0 {
		return append(id.AppendShortHead(nil, 0, checksum), state...)
	}
	return append(id.AppendStandaloneHead(nil, checksum), state...)
}

// block returns a restart, so that the raw block after it is expected.
func (l *liar) block(stream uint16, message []byte) []byte {
	key := &l.p.client.session.Out
	restart := wire.Restart{Number: l.near(30), First: uint64(l.below(20))}
	var messages codec.Block
	messages.Add(stream, 0, message)
	const entryHasStream = 2
	block := wire.Block{Number: restart.Number + 1, Named: true, Raw: true, Payload: append([]byte{entryHasStream, byte(stream)}, message...)}
	block.Checksum = key.BlockChecksum(key.BlockSum(&messages, restart.First, terms.Raw.ID, block.Payload), block.Number)
	return block.Append(restart.Append(nil, key))
}

// FuzzALyingPeer gets past every checksum, to what the numbers do.
func FuzzALyingPeer(f *testing.F) {
	for seed := range 30 {
		f.Add(seed%2 == 0, testkit.Noise(uint64(seed), 500))
	}
	f.Fuzz(func(t *testing.T, twoLanes bool, script []byte) {
		l := liar{p: midMatch(t, twoLanes, nil), script: script}
		var packets [][]byte
		for len(l.script) > 0 && len(packets) < 100 {
			packets = append(packets, l.message())
		}
		l.p.endure(packets)
	})
}
