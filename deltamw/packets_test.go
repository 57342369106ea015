package deltamw

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These tests count the packets and the header bytes of wire version 2.

func TestAServerAt30HzAndItsClientAt60HzAddNoPackets(t *testing.T) {
	testenv.NothingToRace(t)
	const seconds = 20
	for _, lanes := range []transport.Limits{streamLane, datagramLane, bothLanes} {
		for _, contract := range []Delivery{Latest, Arrival, Every} {
			if contract == Every && lanes.Reliable == 0 {
				continue
			}
			p := version2.newPair(t, quick(lanes))
			state, input := churning(1, 800, 100), churning(2, 20, 4)
			tick := func() {
				if p.tick%2 == 0 {
					p.check(p.server.Publish(world, p.tick, state()))
				}
				p.check(p.client.submit(inputs, contract, p.tick, input()))
			}
			p.watch(time.Second, tick)
			got := p.watch(seconds*time.Second, tick)
			what := fmt.Sprintf("%s, %v inputs: packets of the ", laneName(lanes), contract)
			testkit.WantBetween(t, what+"server", got.sent.packets, 30*seconds, 30*seconds*105/100)
			testkit.WantBetween(t, what+"client", got.answered.packets, 60*seconds, 60*seconds*105/100)
		}
	}
}

func TestAtMostOnePacketASecondAnswersAStreamOfMessages(t *testing.T) {
	testenv.NothingToRace(t)
	const seconds = 20
	for _, lanes := range []transport.Limits{streamLane, bothLanes} {
		for _, c := range []struct{ perTick, size int }{{1, 20}, {10, 40}, {2, 1000}} {
			p := version2.newPair(t, quick(lanes))
			next := churning(1, c.size, 8)
			got := p.watch(seconds*time.Second, func() {
				for range c.perTick {
					p.check(p.server.SendAt(world, p.tick, next()))
				}
			})
			what := fmt.Sprintf("%s, %d of %d B a tick: ", laneName(lanes), c.perTick, c.size)
			testkit.WantBetween(t, what+"packets back", got.answered.packets, 1, seconds)
			testkit.WantBetween(t, what+"packets", got.sent.packets, 60*seconds, 60*seconds+3)
			testkit.WantBetween(t, what+"the oldest", got.age(1), oneWay, oneWay)
		}
	}
}

func TestAnIdleConnectionSendsUnderAPacketASecond(t *testing.T) {
	p := version2.newPair(t)
	p.confirm(scene(1))
	got := p.watch(time.Minute, func() {})
	testkit.WantBetween(t, "packets of the server", got.sent.packets, 40, 60)
	testkit.WantBetween(t, "packets of the client", got.answered.packets, 40, 60)
}

func TestAWatchedConnectionSendsNothingAndOutlastsAnySilence(t *testing.T) {
	p := version2.newPair(t, Config{Watched: true})
	p.send(events, 0, 3)
	p.confirm(scene(1))
	p.run(10 * time.Second)
	testkit.WantEqual(t, "bytes that wait for a receipt", p.server.Stats().QueuedBytes, 0)
	for _, end := range p.ends() {
		_, waits := end.Deadline()
		testkit.WantEqual(t, "it has a deadline", waits, false)
	}
	before := p.server.Stats()
	p.run(time.Hour)
	testkit.WantEqual(t, "traffic in an hour", p.server.sentSince(before), traffic{})
	p.confirm(scene(2))
}

func TestOnlyTheEndThatIsWatchedDoesWithoutKeepAlives(t *testing.T) {
	p := version2.newPair(t, Config{Watched: true}, Config{})
	got := p.watch(time.Minute, func() {})
	testkit.WantBetween(t, "packets of the server", got.sent.packets, 40, 60)
	testkit.WantBetween(t, "packets of the client, which answer pings", got.answered.packets, 0, 5)

	p.server.lose, p.client.lose = loseAll, loseAll
	p.run(time.Minute)
	p.check(p.server.Err())
	testkit.WantError(t, p.client.Err(), ErrPeerGone)
}

func TestAWatchedEndStillKeepsAPeerOfVersion1Alive(t *testing.T) {
	p := version2.newPair(t, Config{Watched: true}, Config{MaxVersion: 1})
	p.run(time.Minute)
	p.confirm(scene(1))
}

func TestAWatchedEndStillGivesUpOnAPeerThatItHasNeverHeard(t *testing.T) {
	p := version2.newPair(t, Config{Watched: true})
	p.server.lose = loseAll
	p.reattach()
	p.run(11 * time.Second)
	testkit.WantError(t, p.client.Err(), ErrPeerGone)
}

func TestWhateverIsReadyTogetherLeavesTogether(t *testing.T) {
	p := version2.newPair(t, Config{Lanes: streamLane})
	p.check(p.client.Publish(world, 99, nil))
	p.deliver(p.server, p.emit(p.client))
	p.check(p.server.Post(sounds, 99, []byte("bang")))
	for stream := range StreamID(20) {
		p.check(p.server.Send(10+stream, []byte("spawn")))
	}
	p.deliver(p.client, p.next(scene(1)))
	testkit.WantEqual(t, "messages", len(p.client.taken), 22)
	testkit.WantEqual(t, "snapshots that wait for an ack", p.client.Stats().PendingRecords, 0)
}

func TestADeltasHeaderAverages8BytesAndARidingAck3(t *testing.T) {
	for _, ticksApart := range []uint32{1, 2, 50} {
		p := version2.newPair(t, quick(datagramLane))
		p.tick = math.MaxUint32 - 100
		down, up := churning(1, 500, 60), churning(2, 20, 4)
		tick := func() {
			p.check(errors.Join(p.server.Publish(world, p.tick*ticksApart, down()), p.client.Publish(world, p.tick*ticksApart, up())))
		}
		p.watch(time.Second, tick)
		before := p.server.Stats()
		got := p.watch(10*time.Second, tick)
		after := p.server.Stats()
		headers := int(after.HeaderBytes - before.HeaderBytes)
		acks := got.sent.bytes - headers - int(after.PayloadBytes-before.PayloadBytes)
		// A tick that is out of step with the snapshots takes a number of its own.
		most := map[uint32]int{1: 7, 2: 8, 50: 9}[ticksApart]
		testkit.WantBetween(t, "bytes of 600 headers", headers, 600*4, 600*most)
		testkit.WantBetween(t, "bytes of 600 acks", acks, 1, 600*3)
	}
}

func TestBytesThatDoNotCompressGrowLittle(t *testing.T) {
	for _, c := range []struct {
		lanes    transport.Limits
		delivery Delivery
		most     int
	}{{streamLane, Every, 6}, {datagramLane, Latest, 8}, {datagramLane, Arrival, 8}} {
		for _, size := range []int{1, 30, 200, 1100} {
			p := version2.newPair(t, Config{Lanes: c.lanes})
			next := churning(1, size, size)
			tick := func() {
				if c.delivery == Every {
					p.check(p.server.Send(world, next()))
				} else {
					p.check(p.server.submit(world, c.delivery, p.tick, next()))
				}
			}
			p.watch(time.Second, tick)
			largest := 0
			p.server.lose = func(packet Packet) bool {
				largest = max(largest, len(packet.Bytes))
				return false
			}
			p.watch(2*time.Second, tick)
			testkit.WantBetween(t, fmt.Sprintf("growth of %d B on a stream of %v", size, c.delivery), largest-size, 4, c.most)
		}
	}
}

func TestRedundantInputsAreRarelyLateAndComeOnceAndInOrder(t *testing.T) {
	config := quick(datagramLane)
	config.Redundant = []StreamID{world}
	p := version2.newPair(t, config)
	p.reconnect(netsim.Config{Seed: 1, Delay: oneWay, Loss: 0.05, Duplicate: 0.05, Reorder: 0.05})
	next := churning(1, 16, 2)
	const count = 3000
	var sent, got, late int
	began := p.now
	p.client.onTake = func(m Message) {
		got++
		testkit.WantEqual(t, "tick", int(m.Tick), got)
		if p.now.Sub(began)-time.Duration(got-1)*frameTime > oneWay+50*time.Millisecond {
			late++
		}
	}
	for sent < count {
		sent++
		p.published[uint32(sent)] = append([]byte{}, next()...)
		p.check(p.server.Post(world, uint32(sent), p.published[uint32(sent)]))
		p.run(frameTime)
	}
	p.settle()
	testkit.WantEqual(t, "inputs", got, count)
	testkit.WantBetween(t, "inputs more than 50 ms late", late, 0, count/200)
	testkit.WantBetween(t, "packets", p.server.Stats().SentPackets, count, count*105/100)
}

func TestTheLastInputIsRepeatedAndOneThatIsTooOldIsGivenUp(t *testing.T) {
	p := version2.newPair(t, Config{Redundant: []StreamID{sounds}})
	for tick, outage := range []time.Duration{300 * time.Millisecond, 1100 * time.Millisecond, 0} {
		p.server.lose = loseAll
		p.check(p.server.Post(sounds, uint32(tick), []byte("jump")))
		p.run(outage)
		p.server.lose = nil
		p.settle()
	}
	testkit.WantEqual(t, "ticks", fmt.Sprint(p.client.ticks()), "[0 2]")
	testkit.WantEqual(t, "inputs given up", p.server.Stats().Drops.Of(ReasonPendingAge), 1)
	testkit.WantError(t, p.server.Post(sounds, 3, make([]byte, 513)), ErrTooLarge, "Config.Redundant", "512")
}

func TestABurstOfInputsArrivesWholeOnAnyLaneAndInEitherVersion(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, lanes := range []transport.Limits{datagramLane, streamLane} {
			for _, size := range []int{0, 10, 512} {
				p := v.newPair(t, Config{Lanes: lanes, Redundant: []StreamID{sounds}})
				for n := range uint32(200) {
					p.published[n] = testkit.Noise(uint64(n), size)
					p.check(p.server.Post(sounds, n, p.published[n]))
				}
				p.settle()
				testkit.WantEqual(t, fmt.Sprintf("inputs of %d B, %s", size, laneName(lanes)), len(p.client.taken), 200)
			}
		}
	})
}

func TestTheSteadyStateOfVersion2AllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector makes pools forget")
	}
	redundant := Config{Redundant: []StreamID{world}}
	for name, c := range map[string]struct {
		config      Config
		delivery    Delivery
		size, churn int
		// Every loseEach-th packet is lost.
		loseEach int
	}{
		"snapshots":           {Config{}, Latest, 800, 8, 0},
		"chained snapshots":   {Config{Lanes: streamLane, Chained: true}, Latest, 800, 8, 0},
		"datagrams":           {Config{}, Arrival, 800, 8, 0},
		"messages":            {Config{}, Every, 100, 8, 0},
		"messages in a chain": {quick(streamLane), Every, 100, 8, 0},
		"shards":              {quick(datagramLane), Latest, 8000, 4000, 0},
		"shards with parity":  {quick(datagramLane), Latest, 8000, 4000, 11},
		"inputs":              {redundant, Arrival, 16, 2, 11},
	} {
		t.Run(name, func(t *testing.T) {
			p := version2.newPair(t, c.config)
			server, client := p.server.Endpoint, p.client.Endpoint
			server.journal.onEvent, client.journal.onEvent = nil, nil
			next := churning(1, c.size, c.churn)
			packets, taken := 0, 0
			tick := func() {
				p.tick++
				p.now = p.now.Add(frameTime)
				err := server.submit(world, c.delivery, p.tick, next())
				for packet := range server.Outgoing(p.now) {
					packets++
					if c.loseEach == 0 || packets%c.loseEach != 0 {
						err = errors.Join(err, client.Handle(packet.Bytes, p.now))
					}
				}
				for range client.Incoming() {
					taken++
				}
				for packet := range client.Outgoing(p.now) {
					err = errors.Join(err, server.Handle(packet.Bytes, p.now))
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			second := func() {
				for range 60 {
					tick()
				}
			}
			for range 10 {
				second()
			}
			taken = 0
			testkit.WantEqual(t, "allocations in a second", testing.AllocsPerRun(9, second), 0)
			testkit.WantBetween(t, "messages", taken, 599, 601)
		})
	}
}
