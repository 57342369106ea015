package deltamw

import (
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These tests put healthy ends on hard links. Unlike the simulation they keep
// the limits that close a connection, none of which may strike.

func uncompressed(lanes transport.Limits) Config {
	return Config{Lanes: lanes, Codecs: []codec.Codec{codec.Raw()}}
}

func (p *pair) wantOpen() {
	p.Helper()
	p.check(errors.Join(p.server.Err(), p.client.Err()))
}

// awaitCurrent runs until the client shows the last tick.
func (p *pair) awaitCurrent(d time.Duration) {
	p.Helper()
	p.runUntil(d, func() bool { return p.client.newestTick() == p.tick || p.server.Err() != nil })
	p.wantOpen()
	p.wantCurrent()
}

// narrow limits the rate of what the server sends on a lane.
func (p *pair) narrow(lane transport.Lane, rate, queue int) {
	p.Helper()
	p.check(p.server.links[lane].Configure(netsim.Config{Delay: oneWay, Rate: rate, Queue: queue}))
}

const bottomless = 1 << 30

func TestAnOutageDoesNotCountTowardsTheStallLimit(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for name, reattach := range map[string]bool{"same channel": false, "new channel": true} {
			for _, delivery := range []Delivery{Latest, Every} {
				t.Run(name+"/"+delivery.String(), func(t *testing.T) {
					p := v.newPair(t, Config{Limits: Limits{Silence: 5 * time.Minute}})
					p.server.lose, p.client.lose = loseAll, loseAll
					p.check(p.server.submit(world, delivery, 0, scene(1)))
					p.run(2 * time.Minute)
					if p.server.lose, p.client.lose = nil, nil; reattach {
						p.reattach()
					}
					p.run(3 * time.Second)
					p.wantOpen()
					testkit.WantEqual(t, "messages", len(p.client.taken), 1)
				})
			}
		}
	})
}

func TestATransferStartsOverWhenTheReceiverHasDroppedItsParts(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		impatient := uncompressed(datagramLane)
		impatient.Limits.Stall = time.Second
		p := v.newPair(t, uncompressed(datagramLane), impatient)
		p.offer(testkit.Noise(1, 1<<20))
		p.runUntil(time.Minute, func() bool { return p.client.Stats().Memory > 200_000 })
		// The parts expire while only small packets get through.
		p.server.lose = func(packet Packet) bool { return len(packet.Bytes) > 500 }
		p.run(11 * time.Second)
		testkit.WantEqual(t, "incomplete snapshots", p.client.Stats().Drops.Of(ReasonIncomplete), 1)
		p.server.lose = nil
		p.awaitCurrent(2 * time.Minute)
	})
}

func TestAFewPartsPassAQueueThatCannotHoldThemAll(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, uncompressed(datagramLane))
		p.narrow(transport.Unreliable, 20_000, 2000)
		for n := range uint64(3) {
			p.offer(testkit.Noise(n, 4500))
			p.awaitCurrent(5 * time.Second)
		}
	})
}

func TestManyStreamsOnASlowLinkNeedNoResync(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, lanes := range []transport.Limits{datagramLane, streamLane} {
			p := v.newPair(t, uncompressed(lanes))
			const streams = 64
			for n, size := range []int{10, 20_000} {
				for stream := range StreamID(streams) {
					p.check(p.server.Publish(stream, 0, testkit.Noise(1, size)))
				}
				p.runUntil(5*time.Minute, func() bool { return len(p.client.taken) == (n+1)*streams || p.server.Err() != nil })
				p.settle()
				p.narrow(transport.Unreliable, 10_000, 8000)
				p.narrow(transport.Reliable, 10_000, bottomless)
			}
			p.wantOpen()
			testkit.WantEqual(t, "snapshots", len(p.client.taken), 2*streams)
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
			testkit.WantBetween(t, "bytes sent", p.server.Stats().SentBytes, 0, streams*20_000*3/2)
		}
	})
}

func TestLargePacketsOnASlowLinkNeedNoResync(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, uncompressed(transport.Limits{Reliable: 1 << 20}))
		p.confirm(scene(1))
		p.narrow(transport.Reliable, 10_000, bottomless)
		p.offer(testkit.Noise(1, 60_000))
		p.awaitCurrent(time.Minute)
		testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
	})
}

func TestTheLargestSnapshotCrossesASlowLink(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, lanes := range []transport.Limits{datagramLane, {Reliable: 1 << 20}} {
			p := v.newPair(t, uncompressed(lanes))
			p.narrow(transport.Unreliable, 10_000, 8000)
			p.narrow(transport.Reliable, 10_000, bottomless)
			for n := range uint64(2) {
				p.offer(testkit.Noise(n, 1<<20))
				p.awaitCurrent(150 * time.Second)
			}
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
		}
	})
}

func TestSmallMessagesBehindALargeOneAreNoStall(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const small StreamID = 10
		for _, large := range []Delivery{Latest, Every} {
			p := v.newPair(t, uncompressed(streamLane))
			sendSmall := func() {
				p.check(errors.Join(p.server.Publish(small, 0, scene(1)), p.server.Send(events, scene(1))))
				p.settle()
			}
			sendSmall()
			p.narrow(transport.Reliable, 10_000, bottomless)
			p.check(p.server.submit(world, large, 0, testkit.Noise(1, 1<<20)))
			p.settle()
			sendSmall()
			p.run(2 * time.Minute)
			p.wantOpen()
			testkit.WantEqual(t, "messages", len(p.client.taken), 5)
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
		}
	})
}

func TestABacklogFromBeforeARestartIsNoMisbehaviour(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, uncompressed(bothLanes))
		p.narrow(transport.Reliable, 20_000, bottomless)
		p.check(p.server.Send(events, testkit.Noise(1, 100_000)))
		p.run(500 * time.Millisecond)
		p.restart(p.client)
		p.client.Connect()
		p.run(6 * time.Second)
		p.wantOpen()
		p.confirm(scene(1))
	})
}

func TestAClientThatPollsRarelyStaysCurrent(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, gap := range []time.Duration{300 * time.Millisecond, 2 * time.Second, 8 * time.Second} {
			p := v.newPair(t, uncompressed(bothLanes))
			sent := 0
			for range 90 * time.Second / gap {
				for until := p.now.Add(gap); p.now.Before(until); p.now = p.now.Add(50 * time.Millisecond) {
					p.offer(testkit.Noise(uint64(p.tick), 6000))
					p.check(p.server.Send(events, scene(sent)))
					sent++
					p.serve(p.server)
				}
				p.serve(p.client)
			}
			p.wantOpen()
			testkit.WantBetween(t, "age of the client's state", time.Duration(p.tick-p.client.newestTick())*50*time.Millisecond, 0, 4*gap+time.Second)
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
		}
	})
}

func TestLightCorruptionCostsNoConnection(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: datagramLane})
		p.reconnect(netsim.Config{Delay: oneWay, Corrupt: 0.01})
		p.play(time.Minute)
		p.awaitCurrent(time.Second)
		testkit.WantBetween(t, "errors", p.client.Stats().Errors, 10, 100)
		testkit.WantBetween(t, "resyncs", p.server.Stats().Resyncs.Total(), 0, 3)
	})
}

func TestNothingStarvesWhenOnePacketLeavesInAFrame(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const large, largeEvent StreamID = 10, 11
		p := v.newPair(t, uncompressed(streamLane))
		p.check(p.server.Publish(large, 0, testkit.Noise(1, 10_000)))
		p.check(p.server.Send(largeEvent, testkit.Noise(1, 10_000)))
		for n := range 100 {
			p.offer(scene(n))
			p.check(p.server.Post(sounds, 0, testkit.Noise(1, 900)))
			p.check(p.client.Publish(world, 0, scene(n)))
			p.serve(p.client)
			for packet, ok := p.client.links[transport.Reliable].Receive(p.now); ok; packet, ok = p.client.links[transport.Reliable].Receive(p.now) {
				p.deliver(p.server, packet)
			}
			for packet := range p.server.Outgoing(p.now) {
				p.server.links[packet.Lane].Send(p.now, packet.Bytes)
				break
			}
			p.now = p.now.Add(frameTime)
		}
		arrived := map[StreamID]int{}
		for _, m := range p.client.taken {
			arrived[m.Stream]++
		}
		testkit.WantEqual(t, "large states", arrived[large], 1)
		testkit.WantEqual(t, "large events", arrived[largeEvent], 1)
		testkit.WantBetween(t, "small states", arrived[world], 20, 100)
		testkit.WantBetween(t, "datagrams", arrived[sounds], 20, 100)
	})
}

func TestARefusedEveryMessageIsRetriedWithoutAllThatFollowsIt(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const count, size = 500, 1000
		loading, config := true, uncompressed(streamLane)
		config.Install = func(Message) error {
			if loading {
				return errors.New("loading")
			}
			return nil
		}
		p := v.newPair(t, config)
		for n := range uint64(count) {
			p.check(p.server.Send(events, testkit.Noise(n, size)))
		}
		p.run(10 * time.Second)
		loading = false
		p.run(2 * time.Second)
		testkit.WantEqual(t, "messages", len(p.client.taken), count)
		testkit.WantBetween(t, "bytes sent", p.server.Stats().SentBytes, 2*count*size, 4*count*size)
	})
}
