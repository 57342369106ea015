package deltamw

import (
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func TestARefusedCallNamesItsCauseAndChangesNothing(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: datagramLane, Limits: Limits{Snapshot: 2000, Streams: 2}}, Config{Limits: Limits{Snapshot: 1000}})
		p.confirm(testkit.Noise(1, 1000))
		p.check(p.server.Post(sounds, 99, nil))

		testkit.WantError(t, p.server.Publish(world, 7, make([]byte, 1001)), ErrTooLarge, "1001 bytes", "the peer's Limits.Snapshot or Limits.Incoming is 1000")
		testkit.WantError(t, p.server.Publish(9, 7, nil), ErrTooManyStreams, "stream 9", "Limits.Streams is 2")
		testkit.WantError(t, p.server.Post(world, 7, nil), ErrDelivery, "Latest, not Arrival")
		testkit.WantError(t, p.server.Send(events, nil), transport.ErrNoLane, "reliable")
		p.settle()
		p.wantCurrent()
		testkit.WantEqual(t, "rejected calls", p.server.Stats().Rejected, 2)
		p.confirm(nil)
	})
}

func TestAStateAboveThePeersLimitFromBeforeTheHandshakeIsReported(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newUnconnectedPair(t, Config{}, Config{Limits: Limits{Snapshot: 1000}})
		p.offer(testkit.Noise(1, 1001))
		p.client.Connect()
		p.settle()
		testkit.WantError(t, p.server.events[len(p.server.events)-1].Err, ErrTooLarge, "the peer's")
		p.confirm(testkit.Noise(1, 1000))
	})
}

func TestAReceiverRefusesMoreThanItsLimitsFromASenderThatIgnoresThem(t *testing.T) {
	p := version1.newPair(t, Config{}, Config{Limits: Limits{Snapshot: 1000, Streams: 1}})
	p.confirm(scene(1))
	p.server.session.PeerSnapshot, p.server.session.Streams = 1<<20, 64

	testkit.WantError(t, p.client.Handle(p.next(make([]byte, 100_000)), p.now), ErrTooLarge, "Limits.Snapshot is 1000")
	p.check(p.server.Publish(9, 99, nil))
	testkit.WantError(t, p.client.Handle(p.emit(p.server), p.now), ErrTooManyStreams, "Limits.Streams is 1")
	p.take(p.client)
	testkit.WantEqual(t, "messages", len(p.client.taken), 1)
}

func TestAServerMayTakeLessThanItSends(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{Incoming: 100}}, Config{})
		p.confirm(testkit.Noise(1, 50_000))
		testkit.WantError(t, p.client.Send(events, make([]byte, 101)), ErrTooLarge, "Limits.Incoming is 100")

		p.client.session.PeerSnapshot = 1 << 20
		p.check(p.client.Post(sounds, 99, make([]byte, 50_000)))
		p.check(p.client.Post(sounds, 99, testkit.Noise(1, 2000)))
		p.check(p.client.Send(events, make([]byte, 100)))
		p.settle()
		testkit.WantEqual(t, "messages", len(p.server.taken), 1)
		for _, err := range p.server.errs[:2] {
			testkit.WantError(t, err, ErrTooLarge, "Limits.Incoming is 100")
		}
	})
}

func TestTheSmallestMemoryStillCarriesTheLargestSnapshots(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const size = 64 << 10
		p := v.newPair(t, Config{Limits: Limits{Snapshot: size, Memory: 3 * size}})
		state := testkit.Noise(1, size)
		for n := range 300 {
			state[n*100]++
			p.publish(state)
			for _, end := range p.ends() {
				testkit.WantBetween(t, "memory", end.Stats().Memory, 0, 3*size)
			}
		}
		p.run(3 * time.Second)
		p.wantCurrent()
		testkit.WantBetween(t, "states", len(p.client.taken), 5, 300)
	})
}

func TestNewestStatesThatExceedMemoryAreRefused(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{Snapshot: 1024, Memory: 3072}})
		for stream := range StreamID(3) {
			p.check(p.server.Publish(stream, 99, testkit.Noise(1, 1024)))
		}
		testkit.WantError(t, p.server.Publish(3, 99, testkit.Noise(1, 1024)), ErrMemory, "Limits.Memory (3072)")
	})
}

// failing is a codec whose encoder fails on demand.
type failing struct {
	codec.Codec
	err *error
}

func (f failing) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	if *f.err != nil {
		return dst, nil, *f.err
	}
	return f.Codec.Encode(dst, base, target)
}

func TestAFailingCodecCostsOnlyCompression(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		var failure error
		p := v.newPair(t, codecs(failing{learned.New(), &failure}))
		p.confirm(scene(1))
		failure = errors.New("out of order")
		p.confirm(scene(2))
		testkit.WantEqual(t, "the event", p.server.events[len(p.server.events)-1],
			Event{Kind: EventFull, Reason: ReasonCodecFailed, Stream: world, Err: failure})
		failure = nil
		p.confirm(scene(3))
		testkit.WantEqual(t, "deltas", p.server.Stats().Deltas, 1)
	})
}

func TestPacketsShareADatagram(t *testing.T) {
	p := version1.newPair(t, Config{Lanes: streamLane})
	p.check(p.client.Publish(world, 99, nil))
	p.deliver(p.server, p.emit(p.client))
	p.check(errors.Join(p.server.Post(sounds, 99, []byte("bang")), p.server.Send(events, []byte("spawn"))))
	packet := p.next(scene(1))
	testkit.WantEqual(t, "snapshots", len(p.messages(packet, wire.KindSnapshot)), 3)
	testkit.WantEqual(t, "acks", len(p.messages(packet, wire.KindAck)), 1)
	p.deliver(p.client, packet)
	testkit.WantEqual(t, "messages", len(p.client.taken), 3)
}

func TestTheSteadyStateAllocatesNothing(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		if testenv.Race {
			t.Skip("the race detector makes pools forget")
		}
		p := v.newPair(t)
		server, client := p.server.Endpoint, p.client.Endpoint
		server.journal.onEvent, client.journal.onEvent = nil, nil
		state, taken := testkit.Noise(1, 800), 0
		tick := func() {
			p.tick++
			p.now = p.now.Add(frameTime)
			state[p.tick%800]++
			err := errors.Join(server.Publish(world, p.tick, state), server.Post(sounds, p.tick, state), server.Send(events, state))
			for packet := range server.Outgoing(p.now) {
				err = errors.Join(err, client.Handle(packet.Bytes, p.now))
			}
			for range client.Incoming() {
				taken++
			}
			for packet := range client.Outgoing(p.now) {
				err = errors.Join(err, server.Handle(packet.Bytes, p.now))
			}
			if err != nil || server.Stats().Errors > 0 {
				t.Fatal(err)
			}
		}
		for range 1000 {
			tick()
		}
		testkit.WantEqual(t, "allocations in a tick", testing.AllocsPerRun(500, tick), 0)
		testkit.WantEqual(t, "messages", taken, 3*1501)
	})
}
