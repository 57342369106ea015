package deltamw

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestAClosedStreamFreesItsMemoryAndItsPlaceAtBothEnds(t *testing.T) {
	for _, delivery := range []Delivery{Latest, Arrival, Every} {
		config := uncompressed(bothLanes)
		config.Limits.Streams = 1
		p := version2.newPair(t, config)
		for stream := range StreamID(10) {
			p.check(p.server.submit(stream, delivery, 0, scene(0)))
			testkit.WantError(t, p.server.submit(stream+1, delivery, 0, nil), ErrTooManyStreams)
			p.settle()
			p.server.CloseStream(stream)
		}
		p.settle()
		testkit.WantEqual(t, "messages", len(p.client.taken), 10)
		for _, end := range p.ends() {
			testkit.WantEqual(t, fmt.Sprint("memory after streams of ", delivery), end.Stats().Memory, 0)
			testkit.WantEqual(t, "errors", len(end.errs), 0)
		}
	}
}

func TestAClosedStreamsIDServesAnyContractAtOnce(t *testing.T) {
	contracts := []Delivery{Latest, Arrival, Every}
	for _, redundant := range [][]StreamID{nil, {world}} {
		for _, first := range contracts {
			for _, second := range contracts {
				p := version2.newPair(t, Config{Redundant: redundant, Limits: Limits{Streams: 1}})
				p.check(p.server.submit(world, first, 1, scene(1)))
				p.settle()
				p.server.CloseStream(world)
				p.server.CloseStream(world)
				p.check(p.server.submit(world, second, 2, scene(2)))
				p.settle()
				wantMessages(t, p.client.taken, []Message{
					{Stream: world, Delivery: first, Tick: 1, Bytes: scene(1)},
					{Stream: world, Delivery: second, Tick: 2, Bytes: scene(2)},
				})
			}
		}
	}
}

func TestNothingOfAStreamsEarlierLifeIsTakenForTheNewOne(t *testing.T) {
	for _, delivery := range []Delivery{Latest, Arrival} {
		for _, size := range []int{100, 3000} {
			p := version2.newPair(t, quick(datagramLane))
			next := churning(1, size, size/2)
			tick := func() { p.check(p.server.submit(world, delivery, p.tick, next())) }
			// What is sent after the first half second is held back, so the client has never seen it.
			var old [][]byte
			for _, held := range []bool{false, true} {
				p.server.lose = func(packet Packet) bool {
					old = append(old, slices.Clone(packet.Bytes))
					return held
				}
				p.watch(time.Second/2, tick)
			}
			p.server.lose = nil
			p.server.CloseStream(world)

			for _, reopened := range []bool{false, true} {
				if reopened {
					p.watch(time.Second/2, tick)
				}
				p.settle()
				installed := p.client.Stats().Installed
				p.deliver(p.client, old...)
				p.settle()
				testkit.WantEqual(t, "installs", p.client.Stats().Installed, installed)
			}
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
		}
	}
}

func TestStreamsComeAndGoThroughLossWithinTheLimit(t *testing.T) {
	config := quick(datagramLane)
	config.Limits.Streams = 3
	p := version2.newPair(t, config)
	p.reconnect(netsim.Config{Seed: 1, Delay: oneWay, Loss: 0.2, Duplicate: 0.1, Reorder: 0.2, ReorderDelay: 300 * time.Millisecond})
	newest := map[StreamID]uint32{}
	p.client.onTake = func(m Message) {
		testkit.WantEqual(t, "a state is newer than the one before", m.Tick > newest[m.Stream], true)
		newest[m.Stream] = m.Tick
	}
	const lives = 100
	for life := range StreamID(lives) {
		p.server.CloseStream((life + 2) % 5)
		for range 10 {
			p.tick++
			p.published[p.tick] = scene(int(p.tick))
			p.check(p.server.Publish(life%5, p.tick, p.published[p.tick]))
			p.run(frameTime)
		}
	}
	p.run(5 * time.Second)
	testkit.WantEqual(t, "the last state", newest[(lives-1)%5], p.tick)
	testkit.WantEqual(t, "errors", fmt.Sprint(p.server.errs, p.client.errs), "[] []")
}

func TestTheMessagesOfAClosedStreamStillArrive(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newUnconnectedPair(t)
		p.client.Connect()
		for n := 0; n < 30; n += 10 {
			p.send(events, n, n+10)
			p.server.CloseStream(events)
			p.settle()
		}
		p.wantEvery(30)
	})
}

func TestInVersion1AClosedStreamFreesOnlyTheSendersMemory(t *testing.T) {
	p := version1.newPair(t, Config{Limits: Limits{Streams: 1}})
	p.play(time.Second)
	p.server.CloseStream(world)
	p.settle()
	testkit.WantEqual(t, "memory", p.server.Stats().Memory, 0)
	testkit.WantError(t, p.server.Publish(9, 0, nil), ErrTooManyStreams)
	testkit.WantError(t, p.server.Send(world, nil), ErrDelivery)
	p.confirm(scene(1))
	testkit.WantEqual(t, "errors", len(p.server.errs)+len(p.client.errs), 0)
}

func TestAStreamThatWasClosedBeforeTheHandshakeFreesItsPlaceWithIt(t *testing.T) {
	p := version2.newUnconnectedPair(t, Config{}, Config{Limits: Limits{Streams: 1}})
	p.send(events, 0, 1)
	p.send(sounds, 1, 2)
	p.server.CloseStream(events)
	p.server.CloseStream(sounds)
	p.client.Connect()
	p.settle()
	p.wantEvery(2)
	p.check(p.server.Publish(events, 0, nil))
}

func TestClosingAStreamThatARestartHasEndedLetsItsIDServeAgain(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.send(events, 0, 1)
		p.restart(p.client)
		p.client.Connect()
		p.settle()
		testkit.WantError(t, p.server.Send(events, nil), ErrPeerRestarted)
		p.server.CloseStream(events)
		p.send(events, 0, 1)
		p.settle()
		p.wantEvery(1)
	})
}

func TestARestartedPeerFreesThePlacesOfStreamsThatVersion1Kept(t *testing.T) {
	p := version1.newPair(t, Config{Limits: Limits{Streams: 1}})
	p.confirm(scene(1))
	p.server.CloseStream(world)
	p.restart(p.client)
	p.client.Connect()
	p.settle()
	p.check(p.server.Publish(9, 0, nil))
	testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
}

func TestARestartedPeerFreesWhatAClosedStreamKeptForItsLastMessages(t *testing.T) {
	p := version1.newPair(t)
	p.send(events, 0, 3)
	p.server.CloseStream(events)
	p.settle()
	p.wantEvery(3)
	p.restart(p.client)
	p.client.Connect()
	p.settle()
	testkit.WantEqual(t, "memory", p.server.Stats().Memory, 0)
}
