package deltamw

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestOneModelCodesTheMessagesOfAllStreams(t *testing.T) {
	p := version2.newPair(t, Config{Limits: Limits{Streams: 300}})
	p.send(1000, 0, 1)
	p.settle()
	before := p.server.Stats()
	for n := 1; n < 300; n++ {
		p.send(StreamID(n), n, n+1)
		p.run(time.Millisecond)
	}
	testkit.WantBetween(t, "bytes for the first message of a stream", p.server.sentSince(before).bytes/299, 5, len(scene(0))/8)
	p.run(2 * time.Second)
	p.wantEvery(300)
	for _, end := range p.ends() {
		testkit.WantBetween(t, "memory", end.Stats().Memory, 1, 256_000)
	}
}

func TestABurstCompressesFromItsSecondMessage(t *testing.T) {
	p := version2.newPair(t)
	p.send(events, 0, 30)
	testkit.WantBetween(t, "bytes", len(p.emit(p.server)), len(scenery), 3*len(scenery))
}

func TestMessagesOfAnySizeAndCodecKeepTheirOrderAndTicks(t *testing.T) {
	for _, packet := range []int{minPacket, 1200, 1 << 20} {
		p := version2.newPair(t, Config{
			Lanes:        transport.Limits{Reliable: packet},
			StreamCodecs: map[StreamID][]codec.Codec{1: {front{}}, 2: {codec.Raw()}},
		})
		var want []Message
		for n, size := range slices.Repeat([]int{0, 1, 107, 111, 123, 124, 1183, 1195, 1196, 70_000}, 3) {
			m := Message{Stream: StreamID(n % 3), Delivery: Every, Tick: uint32(n%4) << 30, Bytes: testkit.Noise(uint64(n), size)}
			want = append(want, m)
			p.check(p.server.SendAt(m.Stream, m.Tick, m.Bytes))
		}
		p.server.lose = func(sent Packet) bool {
			testkit.WantBetween(t, "size of a packet", len(sent.Bytes), 1, packet)
			return false
		}
		p.settle()
		wantMessages(t, p.client.taken, want)
	}
}

func wantMessages(tb testing.TB, got, want []Message) {
	tb.Helper()
	if len(got) != len(want) {
		tb.Fatalf("%d messages, want %d", len(got), len(want))
	}
	for i, m := range got {
		if m.Stream != want[i].Stream || m.Delivery != want[i].Delivery || m.Tick != want[i].Tick || !bytes.Equal(m.Bytes, want[i].Bytes) {
			tb.Fatalf("message %d is %.20v, want %.20v", i, m, want[i])
		}
	}
}

func TestAPeerOfVersion1GetsAMessageWithoutItsTick(t *testing.T) {
	p := version2.newPair(t, Config{}, Config{MaxVersion: 1})
	testkit.WantEqual(t, "versions", [2]int{p.server.Version(), p.client.Version()}, [2]int{1, 1})
	p.check(p.server.SendAt(events, 7, scene(0)))
	p.settle()
	wantMessages(t, p.client.taken, []Message{{Stream: events, Delivery: Every, Bytes: scene(0)}})
}

func TestNoDamageToABlockChangesWhatArrives(t *testing.T) {
	config := quick(streamLane)
	begin := func() (*pair, []byte) {
		p := version2.newPair(t, config)
		p.send(events, 0, 1)
		p.run(oneWay)
		p.send(events, 1, 3)
		return p, p.emit(p.server)
	}
	_, good := begin()
	for _, bad := range damaged(good) {
		p, _ := begin()
		_ = p.client.Handle(bad, p.now)
		testkit.WantEqual(t, "installs", p.client.Stats().Installed, 1)
		p.send(events, 3, 5)
		p.run(3 * time.Second)
		p.wantEvery(5)
	}
}

func TestMessagesArriveOnceOverALaneThatIsNotAsReliableAsItClaims(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for seed := range uint64(5) {
			p := v.newPair(t, quick(streamLane))
			for _, end := range p.ends() {
				seed += 100
				end.links[transport.Reliable] = testkit.Must(netsim.NewLink(
					netsim.Config{Seed: seed, Delay: oneWay, Loss: 0.03, Duplicate: 0.03, Reorder: 0.03}))
			}
			for n := range 300 {
				p.send(events, n, n+1)
				p.run(frameTime)
			}
			p.run(20 * time.Second)
			p.wantEvery(300)
		}
	})
}

// faltering is a codec whose stream encoders fail on demand.
type faltering struct {
	codec.Streamer
	err *error
}

type falteringEncoder struct {
	codec.StreamEncoder
	err *error
}

func (f faltering) NewEncoder() codec.StreamEncoder {
	return falteringEncoder{f.Streamer.NewEncoder(), f.err}
}

func (f falteringEncoder) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	if *f.err != nil {
		return dst, *f.err
	}
	return f.StreamEncoder.Encode(dst, block)
}

func TestAFailingModelCostsOnlyCompressionAndOnlyForAWhile(t *testing.T) {
	var failure error
	p := version2.newPair(t, codecs(faltering{learned.New().(codec.Streamer), &failure}))
	p.send(events, 0, 10)
	p.settle()
	failure = errors.New("out of order")
	p.send(events, 10, 20)
	p.run(11 * time.Second)
	testkit.WantError(t, p.server.events[len(p.server.events)-1].Err, failure)

	failure = nil
	before := p.server.Stats()
	p.send(events, 20, 50)
	p.run(oneWay)
	p.wantEvery(50)
	testkit.WantBetween(t, "bytes of 30 messages", p.server.sentSince(before).bytes, 1, 3*len(scenery))
}

func TestASteadyFlowOfMessagesNeverFillsASmallQueue(t *testing.T) {
	for _, watched := range []bool{false, true} {
		config := quick(streamLane)
		config.Watched = watched
		config.Limits.QueueBytes = 8 << 10
		p := version2.newPair(t, config)
		for n := range 600 {
			p.send(events, n, n+1)
			p.run(frameTime)
		}
		p.run(oneWay)
		p.wantEvery(600)
	}
}

func TestAFloodOfEmptyMessagesArrivesOnceAndInOrder(t *testing.T) {
	testenv.NothingToRace(t)
	p := version2.newPair(t, uncompressed(streamLane))
	const count = 80_000
	sent, taken := 0, 0
	p.client.onTake = func(m Message) {
		if int(m.Tick) != taken {
			t.Fatalf("message %d came as number %d", m.Tick, taken)
		}
		taken++
	}
	for range count / 1000 {
		for range 1000 {
			p.check(p.server.SendAt(events, uint32(sent), nil))
			sent++
		}
		p.run(frameTime)
	}
	p.run(3 * time.Second)
	testkit.WantEqual(t, "messages", taken, count)
	testkit.WantEqual(t, "bytes that wait for a receipt", p.server.Stats().QueuedBytes, 0)
}

func TestAStateNeverOvertakesTheMessagesSentBeforeIt(t *testing.T) {
	for name, c := range map[string]struct {
		lag       time.Duration
		takeEvery int
	}{"a quick lane": {oneWay, 1}, "a slow lane": {400 * time.Millisecond, 1}, "a slow game": {200 * time.Millisecond, 7}} {
		t.Run(name, func(t *testing.T) {
			config := quick(bothLanes)
			config.AfterSends = []StreamID{world}
			p := version2.newPair(t, config, quick(bothLanes))
			p.check(p.server.links[transport.Reliable].Configure(netsim.Config{Delay: c.lag}))
			for n := range 300 {
				p.client.busy = n%c.takeEvery != 0
				p.check(p.server.SendAt(events, p.tick+1, nil))
				p.publish(scene(n))
			}
			p.client.busy = false
			p.settle()
			p.wantCurrent()
			var announced uint32
			states := 0
			for _, m := range p.client.taken {
				if m.Stream == events {
					announced = m.Tick
					continue
				}
				states++
				if m.Tick > announced {
					t.Fatalf("state %d came after only %d events", m.Tick, announced)
				}
			}
			testkit.WantBetween(t, "states", states, 150/c.takeEvery, 300)
		})
	}
}

func TestAStateWaitsForNoMessageThatARestartHasLost(t *testing.T) {
	p := version2.newPair(t, Config{AfterSends: []StreamID{world}})
	p.send(events, 0, 5)
	p.confirm(scene(1))
	p.restart(p.client)
	p.client.Connect()
	p.settle()
	p.wantCurrent()
}

func TestARoomSendsAMessageToEachMemberThatHasRoom(t *testing.T) {
	var room Room
	pairs := []*pair{version1.newPair(t), version2.newPair(t), version2.newPair(t, Config{Limits: Limits{QueueBytes: 1}})}
	for _, p := range pairs {
		p.check(room.Join(p.server.Endpoint))
	}
	testkit.NoError(t, room.Send(events, scene(0)))
	err := room.SendAt(events, 7, scene(1))
	testkit.WantError(t, err, ErrQueueFull)
	failure, _ := testkit.AsType[*RoomError](err)
	testkit.WantEqual(t, "members that refused", len(failure.Failed), 1)
	testkit.WantError(t, failure.Failed[pairs[2].server.Endpoint], ErrQueueFull)

	pairs = append(pairs, version2.newPair(t))
	testkit.NoError(t, room.Join(pairs[3].server.Endpoint))
	for i, want := range []int{2, 2, 1, 0} {
		pairs[i].settle()
		pairs[i].wantEvery(want)
	}
	testkit.WantEqual(t, "the tick", pairs[1].client.taken[1].Tick, 7)
}

func TestCloseWithGivesThePeerItsReason(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for reason, want := range map[string]string{
			"kicked\x1b[2J":          "kicked\x1b[2J",
			"":                       "the game closed it",
			strings.Repeat("x", 500): strings.Repeat("x", 118),
		} {
			p := v.newPair(t, Config{Lanes: transport.Limits{Reliable: minPacket}})
			p.server.CloseWith(reason)
			p.server.CloseWith("too late")
			p.settle()
			err := p.client.Err()
			testkit.WantError(t, err, ErrPeerClosed, fmt.Sprintf("%q", want))
			testkit.WantError(t, err, ErrClosed)
			closed, _ := testkit.AsType[*CloseError](err)
			testkit.WantEqual(t, "reason", closed.Reason, want)
		}
	})
}

func scenes(stream StreamID, from, to int) (all []Message) {
	for n := from; n < to; n++ {
		all = append(all, Message{Stream: stream, Delivery: Every, Bytes: scene(n)})
	}
	return all
}

func TestUndeliveredReturnsWhatThePeersGameNeverTook(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for name, end := range map[string]func(*pair){
			"this end closes":   func(p *pair) { p.run(3 * time.Second); p.server.Close() },
			"the peer closes":   func(p *pair) { p.client.Close() },
			"the peer vanishes": func(p *pair) { p.run(3 * time.Second); p.client.lose = loseAll },
			"the peer restarts twice": func(p *pair) {
				for range 2 {
					p.run(3 * time.Second)
					p.restart(p.client)
					p.client.Connect()
				}
			},
		} {
			t.Run(name, func(t *testing.T) {
				p := v.newPair(t)
				p.send(events, 0, 3)
				p.run(oneWay)
				p.client.busy = true
				p.send(events, 3, 8)
				p.run(oneWay)
				wantMessages(t, p.server.Undelivered(), nil)
				end(p)
				p.run(11 * time.Second)
				wantMessages(t, p.server.Undelivered(), scenes(events, 3, 8))
				wantMessages(t, p.server.Undelivered(), nil)
			})
		}
	})
}

func TestARestartThatLosesTheMessagesOfAClosedStreamIsReported(t *testing.T) {
	p := version2.newPair(t)
	p.restart(p.client)
	p.client.Connect()
	p.send(events, 0, 3)
	p.server.CloseStream(events)
	p.settle()
	testkit.WantError(t, errors.Join(p.server.errs...), ErrPeerRestarted)
	wantMessages(t, p.server.Undelivered(), scenes(events, 0, 3))
}

func TestAWishForQuickAnswersDoesNotOutliveAPeerThatRestartsInVersion1(t *testing.T) {
	p := version2.newPair(t)
	p.send(events, 0, 1)
	p.client.config.MaxVersion = 1
	p.restart(p.client)
	p.client.Connect()
	p.deliver(p.server, p.emit(p.client))
	p.deliver(p.client, p.emitAll(p.server)[0])
	// A Conn does this when its game calls Flush.
	p.server.sender.Hurry()
	testkit.WantError(t, p.server.Handle(p.emit(p.client), p.now), ErrPeerRestarted)
	testkit.WantBetween(t, "packets", p.drain(p.server, p.now), 1, 2)
}

func TestStatesThatWaitForAMessageLeaveItRoom(t *testing.T) {
	const size = 20_000
	sender := quick(bothLanes)
	sender.AfterSends = []StreamID{world}
	receiver := quick(bothLanes)
	receiver.Limits = Limits{Snapshot: 2 * size, Memory: 10 * size}
	p := version2.newPair(t, sender, receiver)
	next := churning(1, size, 10)
	p.confirm(next())
	p.check(p.server.links[transport.Reliable].Configure(netsim.Config{Delay: time.Second}))
	p.check(p.server.Send(events, testkit.Noise(2, 2*size)))
	for range 30 {
		p.check(p.server.Send(events, nil))
		p.publish(next())
	}
	p.run(10 * time.Second)
	p.wantCurrent()
	testkit.WantEqual(t, "bytes still queued", p.server.Stats().QueuedBytes, 0)
}

func TestAMessageThatIsSentAgainCountsAndIsObservedOnce(t *testing.T) {
	observed := 0
	p := version2.newPair(t, Config{OnMessage: func(Observed) { observed++ }}, Config{})
	p.send(events, 0, 3)
	p.check(p.server.Send(events, testkit.Noise(1, 100_000)))
	// The first block leaves whole, and the second only in part.
	packets := 0
	for range p.server.Outgoing(p.now) {
		packets++
		if packets == 3 {
			break
		}
	}
	p.reattach()
	p.run(5 * time.Second)
	testkit.WantEqual(t, "messages", len(p.client.taken), 4)
	testkit.WantEqual(t, "deltas", p.server.Stats().Deltas, 4)
	testkit.WantEqual(t, "observed messages", observed, 4)
}

func TestReattachingAnIdleConnectionLeavesCompressionOn(t *testing.T) {
	p := version2.newPair(t)
	for range 5 {
		p.reattach()
		p.settle()
	}
	p.check(p.server.Send(events, make([]byte, 1000)))
	p.settle()
	testkit.WantBetween(t, "bytes of payload", p.server.Stats().PayloadBytes, 1, 100)
}
