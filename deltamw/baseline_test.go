package deltamw

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestARefusedSnapshotIsNotAckedAndMakesNoBaseline(t *testing.T) {
	var refusal error
	p := version1.newPair(t, Config{}, Config{Install: func(Message) error { return refusal }})
	first := p.exchange(scene(1))

	refusal = errors.New("still loading")
	err := p.client.Handle(p.next(scene(2)), p.now)
	testkit.WantError(t, err, ErrRefused, "tick 2", "still loading")
	testkit.WantEqual(t, "packets from the client", len(p.emitAll(p.client)), 0)
	p.wantDelta(p.next(scene(3)), first)
	p.settle()
	testkit.WantEqual(t, "the client's tick", p.client.newestTick(), 1)

	refusal = nil
	p.settle()
	p.wantCurrent()
	testkit.WantEqual(t, "errors", p.client.Stats().Errors, 0)
}

func TestAnAckOfWhatWasNeverSentIsIgnored(t *testing.T) {
	p := version1.newPair(t)
	first := p.exchange(scene(1))
	pending := p.next(scene(2))
	for _, ack := range []wire.Ack{
		{Stream: uint16(world), Target: p.snapshotIn(first).Target + 2},
		{Stream: uint16(world), Target: wire.MaxNumber},
		{Stream: 99, Target: 1},
	} {
		testkit.WantError(t, p.server.Handle(ack.Append(nil, &p.client.session.Out), p.now), ErrMalformed, "sent")
	}
	p.wantPending(pending)
	p.wantDelta(p.next(scene(3)), first)
}

func TestDeltasNameTheConfirmedSnapshotAndNeverAPendingOne(t *testing.T) {
	p := version1.newPair(t)
	s8 := p.exchange(scene(8))
	d10 := p.next(scene(10))
	p.deliver(p.client, d10)
	ack10 := p.emit(p.client)
	d12 := p.next(scene(12))
	p.wantDelta(d12, s8)

	p.deliver(p.client, d12)
	p.deliver(p.server, p.emit(p.client), ack10)
	p.wantDelta(p.next(scene(14)), d12)
}

func TestALostDeltaDoesNotAgeIntoAResync(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	p.next(scene(2))
	p.exchange(scene(3))
	p.wantPending()
	p.run(8 * time.Second)
	stats := p.server.Stats()
	testkit.WantEqual(t, "resyncs, retries and passed bounds", stats.Resyncs.Total()+stats.Retries+stats.Overdue, 0)
}

func TestAHeaderAveragesAtMost12Bytes(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.tick = math.MaxUint32 - 10_000
		p.play(5 * time.Second)
		stats := p.server.Stats()
		testkit.WantBetween(t, "bytes beside the payloads, handshake and keep-alives included",
			float64(stats.SentBytes-stats.PayloadBytes)/float64(stats.Deltas+stats.Fulls.Total()), 4, 12)
	})
}

func TestNoFlippedBitAndNoTruncationChangesTheReceiver(t *testing.T) {
	for name, packet := range map[string]func(*pair) []byte{
		"delta": func(p *pair) []byte { return p.next(scene(2)) },
		"full":  func(p *pair) []byte { p.server.Reset(world); return p.next(scene(2)) },
	} {
		t.Run(name, func(t *testing.T) {
			p := version1.newPair(t, Config{Limits: Limits{Errors: math.MaxInt32}})
			p.exchange(scene(1))
			good := packet(p)
			for _, bad := range damaged(good) {
				drops := p.client.Stats()
				err := p.client.Handle(bad, p.now)
				after := p.client.Stats()
				if after.Installed != 1 || err == nil && after.Drops == drops.Drops && after.MissingBaselines == drops.MissingBaselines {
					t.Fatalf("% x was taken for % x, or not counted", bad, good)
				}
			}
			p.deliver(p.client, good)
			p.wantCurrent()
		})
	}
}

func TestAcksAndPartsAreCheckedToo(t *testing.T) {
	p := version1.newPair(t, Config{Lanes: datagramLane, Limits: Limits{Errors: math.MaxInt32}})
	p.exchange(scene(1))
	delta := p.next(scene(2))
	p.deliver(p.client, delta)
	for _, bad := range damaged(p.emit(p.client)) {
		if p.server.Handle(bad, p.now) == nil {
			t.Fatalf("the damaged ack % x was taken", bad)
		}
	}
	p.wantPending(delta)

	p.offer(testkit.Noise(2, 1300))
	parts := p.emitAll(p.server)
	p.deliver(p.client, parts[0])
	for _, bad := range damaged(parts[1]) {
		_ = p.client.Handle(bad, p.now)
	}
	testkit.WantEqual(t, "installs", p.client.Stats().Installed, 2)
	p.deliver(p.client, parts[1])
	p.wantCurrent()
}

// damaged returns every truncation of a packet, and the packet with each bit flipped.
func damaged(packet []byte) (all [][]byte) {
	for n := range packet {
		all = append(all, packet[:n])
		for bit := range 8 {
			flipped := slices.Clone(packet)
			flipped[n] ^= 1 << bit
			all = append(all, flipped)
		}
	}
	return all
}

func TestADeltaIsAppliedToItsBaseInEitherOrder(t *testing.T) {
	for _, want := range [][]uint32{{1, 2, 3}, {1, 3}} {
		p := version1.newPair(t)
		p.exchange(withScenery("hp=100 door=shut"))
		d3, d5 := p.next(withScenery("hp=100 door=open")), p.next(withScenery("hp=085 door=shut"))
		if len(want) == 3 {
			p.deliver(p.client, d3, d5)
		} else {
			p.deliver(p.client, d5, d3)
		}
		if got := p.client.ticks(); !slices.Equal(got, want) {
			t.Errorf("the client saw ticks %v, want %v", got, want)
		}
	}
}

func TestTheReceiverKeepsWhatItAckedUntilTheSenderMovesOn(t *testing.T) {
	withholdAcks := func() (p *pair, acks [][]byte) {
		p = version1.newPair(t)
		p.exchange(scene(1))
		for n := range 20 {
			p.now = p.now.Add(5 * time.Millisecond)
			p.deliver(p.client, p.next(scene(n+2)))
			acks = append(acks, p.emit(p.client))
		}
		return p, acks
	}
	p, _ := withholdAcks()
	testkit.WantEqual(t, "baselines held", p.client.loseBaselines(), 21)

	p, acks := withholdAcks()
	p.deliver(p.server, acks[14])
	p.deliver(p.client, p.next(scene(30)))
	p.wantCurrent()
	testkit.WantEqual(t, "baselines held", p.client.loseBaselines(), 7)
}

func TestARetryRepeatsTheSameBytes(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	first := p.messages(p.next(scene(2)), wire.KindSnapshot)[0].Bytes
	var repeats int
	p.server.lose = func(packet Packet) bool {
		for _, frame := range p.messages(packet.Bytes, wire.KindSnapshot) {
			if repeats++; !bytes.Equal(frame.Bytes, first) {
				t.Errorf("a retry is % x, the first try was % x", frame.Bytes, first)
			}
		}
		return true
	}
	p.settle()
	testkit.WantBetween(t, "retries", repeats, 2, 6)
}

func TestTheSameStateAgainstAnotherBaseTakesANewNumber(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	lost := p.snapshotIn(p.next(scene(2)))
	p.server.Reset(world)
	again := p.snapshotIn(p.emit(p.server))
	testkit.WantEqual(t, "tick", again.Tick, 2)
	testkit.WantEqual(t, "target", uint16(again.Target), uint16(lost.Target+1))
}

func TestTheAckedTickIsStoredAlthoughTheGameSkippedIt(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	d7, d10 := p.next(scene(7)), p.next(scene(10))
	p.client.busy = true
	p.deliver(p.client, d7)
	firstAck := p.emit(p.client)
	p.deliver(p.client, d10)
	p.emit(p.client)
	p.client.busy = false
	p.take(p.client)

	p.deliver(p.server, firstAck)
	d11 := p.next(scene(11))
	p.wantDelta(d11, d7)
	p.deliver(p.client, d11)
	if got := p.client.ticks(); !slices.Equal(got, []uint32{1, 3, 4}) {
		t.Errorf("the client saw ticks %v", got)
	}
}

func TestAValueThatReturnsToTheBaselinesIsNotStuck(t *testing.T) {
	for _, states := range [][2]string{{"flag=0", "flag=1"}, {"entities=[1]", "entities=[1,7]"}} {
		p := version1.newPair(t)
		p.exchange(withScenery(states[0]))
		p.deliver(p.client, p.next(withScenery(states[1])))
		p.emit(p.client)
		p.deliver(p.client, p.next(withScenery(states[0])))
		p.wantCurrent()
	}
}

func TestCountersWrapAndALongQuietSpellDoesNoHarm(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Rand: new(lowIDs)})
		p.tick = math.MaxUint32 - 30
		p.play(time.Second)
		p.settle()
		p.wantCurrent()
		testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)

		p.run(40_000 * frameTime)
		p.tick += 40_000
		fulls := p.server.Stats().Fulls
		p.publish(scene(1))
		p.run(oneWay)
		p.wantCurrent()
		testkit.WantEqual(t, "fulls", p.server.Stats().Fulls, fulls)
	})
}

func TestAfterALostStateTheNextDecodesOnArrival(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: datagramLane})
		p.play(time.Second)
		p.server.lose = loseAll
		p.play(frameTime)
		p.server.lose = nil
		p.offer(scene(0))
		p.run(oneWay)
		p.wantCurrent()
		testkit.WantEqual(t, "missing baselines", p.client.Stats().MissingBaselines, 0)
	})
}

func TestDeltasBeginOnARoundTripLongerThanTheHistory(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{PendingRecords: 8}})
		p.reconnect(netsim.Config{Delay: 2 * time.Second})
		p.play(60 * time.Second)
		stats := p.server.Stats()
		testkit.WantBetween(t, "deltas", stats.Deltas, 40, 200)
		testkit.WantBetween(t, "fulls", stats.Fulls.Total(), 1, 12)
		testkit.WantEqual(t, "resyncs", stats.Resyncs.Total(), 0)
		testkit.WantBetween(t, "times throttled", stats.Throttled, 1, 1000)
		p.run(10 * time.Second)
		p.wantCurrent()
	})
}
