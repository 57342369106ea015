package deltamw

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// pester plays a match, with the client's own packets lost and those of
// misbehave in their place, until the server closes or the time is up.
func (p *pair) pester(d time.Duration, misbehave func(key *wire.Key) []byte) (mostMemory int64) {
	key := p.client.session.Out
	p.client.lose = loseAll
	for n := range d / frameTime {
		if p.server.Publish(world, p.tick+1000, scene(int(n))) != nil {
			break
		}
		for range 10 {
			_ = p.server.Handle(misbehave(&key), p.now)
		}
		p.run(frameTime)
		mostMemory = max(mostMemory, p.server.Stats().Memory)
	}
	return mostMemory
}

// nextTarget returns the number that the server's only stream gives its next snapshot, as each takes one encode.
func (p *pair) nextTarget() uint64 { return p.server.session.FirstNumber() + p.server.Stats().Encodes }

func TestAPeerThatNeverAcksCostsLittleAndIsClosed(t *testing.T) {
	p := version1.newPair(t)
	p.confirm(scene(1))
	memory := p.pester(2*time.Minute, func(key *wire.Key) []byte { return wire.AppendStamp(nil, key, wire.KindPong, 0) })
	testkit.WantError(t, p.server.Err(), ErrStalled, "stream 1", "Limits.Stall")
	testkit.WantBetween(t, "memory", memory, 1, 1<<20)
	testkit.WantBetween(t, "encodes in 3,600 ticks", p.server.Stats().Encodes, 1, 200)
}

func TestAPeerThatAcksAtRandomIsClosed(t *testing.T) {
	for name, spread := range map[string]uint64{"anywhere": 1 << 20, "near the truth": 8} {
		t.Run(name, func(t *testing.T) {
			p, rng := version1.newPair(t), rand.New(rand.NewPCG(1, 1))
			p.confirm(scene(1))
			memory := p.pester(time.Minute, func(key *wire.Key) []byte {
				return wire.Ack{Stream: uint16(world), Target: p.nextTarget() - 6 + rng.Uint64N(spread)}.Append(nil, key)
			})
			testkit.WantError(t, p.server.Err(), ErrMisbehaving, "Limits.Errors", "never sent")
			testkit.WantBetween(t, "memory", memory, 0, 1<<20)
		})
	}
}

func TestAPeerThatFloodsRequestsForAResyncIsClosed(t *testing.T) {
	p := version1.newPair(t)
	p.confirm(scene(1))
	p.pester(time.Minute, func(key *wire.Key) []byte {
		ack := wire.Ack{Stream: uint16(world), Target: p.nextTarget() - 1}
		return wire.Resync{Stream: uint16(world), Base: uint16(ack.Target)}.Append(ack.Append(nil, key), key)
	})
	testkit.WantError(t, p.server.Err(), ErrMisbehaving, "requests for a resync")
	testkit.WantBetween(t, "fulls", p.server.Stats().Fulls.Total(), 2, 8)
}

func TestAPeerThatNeverFinishesItsPartsIsClosed(t *testing.T) {
	testenv.NothingToRace(t)
	const limit = 4 << 20
	for name, part := range map[string]func(n int) wire.Part{
		"many snapshots": func(n int) wire.Part { return wire.Part{Target: uint64(n), Count: wire.MaxParts, Index: n} },
		"many streams":   func(n int) wire.Part { return wire.Part{Stream: uint16(n), Target: 1, Count: 2} },
		"huge snapshots": func(n int) wire.Part { return wire.Part{Target: uint64(n / 200), Count: 1000, Index: n % 200} },
		"one without end": func(n int) wire.Part {
			return wire.Part{Target: 1, Count: wire.MaxParts, Index: n}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, n, data := version1.newPair(t, Config{Limits: Limits{Snapshot: 256 << 10, Memory: limit, Stall: time.Hour}}), 0, testkit.Noise(1, 1100)
			memory := p.pester(5*time.Minute, func(key *wire.Key) []byte {
				n++
				m := part(n)
				m.Data, m.WantAck = data, true
				return m.Append(nil, key, nil)
			})
			testkit.WantError(t, p.server.Err(), ErrMisbehaving)
			testkit.WantBetween(t, "memory", memory, 1, limit)
		})
	}
}

func TestTooManyBadMessagesCloseTheConnectionAndAFewDoNot(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		for range 3 {
			p.run(11 * time.Second)
			for range 16 {
				testkit.WantError(t, p.server.Handle([]byte{1, 2, 3, 4, 5, 6, 7, 8}, p.now), ErrChecksum)
			}
			p.confirm(scene(1))
		}
		testkit.WantError(t, p.server.Handle(nil, p.now), ErrMisbehaving, "Limits.Errors (16)", "truncated")
		p.settle()
		testkit.WantError(t, p.client.Err(), ErrPeerClosed, "misbehaves")
	})
}

func TestAFloodOfQuestionsFillsABoundedQueue(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		ping := wire.AppendStamp(nil, &p.client.session.Out, wire.KindPing, 1)
		for range 10_000 {
			p.deliver(p.server, ping)
		}
		testkit.WantBetween(t, "drops", p.server.Stats().Drops.Of(ReasonQueueFull), 8000, 10_000)
		testkit.WantBetween(t, "bytes of answers", len(slices.Concat(p.emitAll(p.server)...)), 1, 16<<10)
	})
}

// FuzzHandle feeds a connection in mid-match with a series of packets. It seals
// them as the peer would, or nearly all would stop at their checksum.
func FuzzHandle(f *testing.F) {
	begin := func(tb testing.TB, record func(Packet) bool) *pair {
		p := version1.newPair(tb, Config{Rand: new(lowIDs), Limits: Limits{Snapshot: 16 << 10, Memory: 1 << 20}})
		p.client.lose = record
		for n := range 12 {
			for _, end := range p.ends() {
				p.check(end.Publish(world, uint32(1000+n), scene(n)))
				p.check(end.Post(sounds, uint32(1000+n), testkit.Noise(1, n%6*1300)))
				p.check(end.Send(events, scene(n)))
			}
			p.run(frameTime)
		}
		return p
	}
	begin(f, func(packet Packet) bool {
		f.Add(append(binary.LittleEndian.AppendUint16(nil, uint16(len(packet.Bytes))), packet.Bytes...))
		return false
	}).settle()
	f.Fuzz(func(t *testing.T, script []byte) {
		p := begin(t, nil)
		keySeed := seedOf(&p.client.session.Out)
		for len(script) > 2 {
			size := min(int(binary.LittleEndian.Uint16(script)), len(script)-2)
			packet := slices.Clone(script[2 : 2+size])
			script = script[2+size:]
			sealAll(packet, keySeed)
			_ = p.server.Handle(packet, p.now)
			p.run(frameTime)
			testkit.WantBetween(t, "memory", p.server.Stats().Memory, 0, 1<<20)
		}
		p.settle()
	})
}

func sealAll(packet []byte, keySeed uint32) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, 1)
		if err != nil {
			return
		}
		if packet = rest; frame.Kind == wire.KindSnapshot {
			continue
		}
		end, seed := len(frame.Bytes)-4, keySeed
		if frame.Kind == wire.KindHello {
			seed = 0
		}
		binary.LittleEndian.PutUint32(frame.Bytes[end:], crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), frame.Bytes[:end]))
	}
}

// seedOf returns the start value of a key's checksums, which package wire keeps to itself.
func seedOf(key *wire.Key) uint32 { return uint32(reflect.ValueOf(*key).FieldByName("seed").Uint()) }

func TestReceiptsThatAnswerNoProbeCauseNoRepeats(t *testing.T) {
	p := version1.newPair(t)
	p.check(p.server.Send(events, scene(1)))
	p.emitAll(p.server)
	for range 1000 {
		p.now = p.now.Add(time.Millisecond)
		p.deliver(p.server, wire.Receipt{Stamp: p.server.env.Stamp()}.Append(nil, &p.client.session.Out, 1))
		p.emitAll(p.server)
	}
	testkit.WantBetween(t, "repeats in a second", p.server.Stats().Retries, 1, 30)
}

func TestAPeerThatKeepsRestartingIsClosed(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.confirm(scene(1))
		for range 100 {
			p.restart(p.client)
			p.client.Connect()
			p.run(6 * oneWay)
		}
		testkit.WantError(t, p.server.Err(), ErrMisbehaving, "restart", "Limits.Errors")
		testkit.WantBetween(t, "fulls", p.server.Stats().Fulls.Total(), 2, 20)
	})
}
