package deltamw

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These tests hold streams to the rate and the age that their link allows.

func TestAJoinGoesOnWhicheverOfItsAnswersIsLost(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		all := []transport.Limits{streamLane, datagramLane, bothLanes}
		for _, size := range []int{100, 3000, 20_000} {
			for _, server := range all {
				for _, client := range all {
					for lost := range 3 {
						p := v.newPair(t, quick(server), quick(client))
						answers := 0
						p.client.lose = func(Packet) bool {
							if p.client.Stats().Installed == 0 {
								return false
							}
							answers++
							return answers <= lost+1
						}
						tick := p.publishing(churning(1, size, 10))
						p.watch(3*time.Second, tick)
						what := fmt.Sprintf("states a second of %d B from %s to %s, after %d lost answers", size, laneName(server), laneName(client), lost+1)
						testkit.WantBetween(t, what, p.watch(time.Second/2, tick).perSecond, 55, 62)
					}
				}
			}
		}
	})
}

func TestAJoinGoesOnWhenALaneAppearsAndItsLastAckIsLost(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, size := range []int{3000, 20_000, 200_000} {
			p := v.newPair(t, quick(streamLane), quick(bothLanes))
			next := churning(1, size, 10)
			p.offer(next())
			p.serve(p.server)
			p.server.noteChannel(bothLanes, false)
			p.client.lose = loseAll
			p.run(2 * oneWay)
			p.client.lose = nil
			p.watch(2*time.Second, p.publishing(next))
			testkit.WantBetween(t, fmt.Sprint("states a second of ", size), p.watch(time.Second, p.publishing(next)).perSecond, 55, 61)
		}
	})
}

func TestDeltasOfManyPacketsKeepTheTickRate(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, lanes := range []transport.Limits{datagramLane, streamLane, {Reliable: 1 << 20}} {
			for _, delta := range []int{4400, 5000, 17_000, 50_000} {
				p := v.newPair(t, quick(lanes))
				tick := p.publishing(churning(1, 2*delta, delta))
				p.watch(3*time.Second, tick)
				got := p.watch(2*time.Second, tick)
				what := fmt.Sprintf("deltas of %d B on %+v: ", delta, lanes)
				testkit.WantBetween(t, what+"states a second", got.perSecond, 55, 61)
				testkit.WantBetween(t, what+"the oldest", got.age(1), oneWay, oneWay+2*frameTime)
				// So a clean link carries no parity.
				testkit.WantBetween(t, what+"bytes for each", got.sent.bytes/len(got.ages), delta, delta*104/100)
			}
		}
	})
}

func TestParityKeepsTheTickRateOfLargeDeltasThroughLoss(t *testing.T) {
	testenv.NothingToRace(t)
	for _, delta := range []int{2000, 5000, 17_000, 50_000} {
		p := version2.newPair(t, quick(datagramLane))
		p.reconnect(netsim.Config{Seed: uint64(delta), Delay: oneWay, Loss: 0.05})
		tick := p.publishing(churning(1, 2*delta, delta))
		p.watch(5*time.Second, tick)
		got := p.watch(5*time.Second, tick)
		what := fmt.Sprintf("deltas of %d B: ", delta)
		testkit.WantBetween(t, what+"states a second", got.perSecond, 40, 60)
		testkit.WantBetween(t, what+"bytes in a tick", got.sent.bytes/300, delta*2/3, delta*135/100)
	}
}

func TestParityEndsWhenTheLossDoes(t *testing.T) {
	testenv.NothingToRace(t)
	const delta = 20_000
	p := version2.newPair(t, quick(datagramLane))
	p.reconnect(netsim.Config{Delay: oneWay, Loss: 0.1})
	tick := p.publishing(churning(1, 2*delta, delta))
	p.watch(6*time.Second, tick)
	testkit.WantBetween(t, "bytes in a tick at 10% loss", p.watch(time.Second, tick).sent.bytes/60, delta*110/100, delta*140/100)
	p.narrow(transport.Unreliable, 0, 0)
	p.watch(4*time.Second, tick)
	testkit.WantBetween(t, "bytes in a tick on the clean link", p.watch(time.Second, tick).sent.bytes/60, delta, delta*103/100)
}

func TestLargeDeltasBuildNoBacklogOnANarrowLink(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for lane, lanes := range [...]transport.Limits{transport.Reliable: streamLane, transport.Unreliable: datagramLane} {
			for _, delta := range []int{5000, 20_000} {
				p := v.newPair(t, quick(lanes))
				p.narrow(transport.Lane(lane), 15*delta, bottomless)
				tick := p.publishing(churning(1, 2*delta, delta))
				p.watch(5*time.Second, tick)
				got := p.watch(10*time.Second, tick)
				what := fmt.Sprintf("deltas of %d B on a %s lane that carries 15 a second: ", delta, laneName(lanes))
				testkit.WantBetween(t, what+"states a second", got.perSecond, 5, 15)
				testkit.WantBetween(t, what+"the oldest", got.age(1), oneWay, 500*time.Millisecond)
			}
		}
	})
}

func TestStaticStreamsDoNotThrottleALiveOne(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		const size = 64 << 10
		for _, chunks := range []int{8, 11, 16, 30} {
			config := quick(bothLanes)
			config.Limits = Limits{Snapshot: size, Memory: 32 * size}
			p := v.newPair(t, config)
			for chunk := range chunks {
				p.check(p.server.Publish(StreamID(10+chunk), 0, testkit.Noise(uint64(chunk), size)))
			}
			tick := p.publishing(churning(1, 1000, 50))
			p.watch(5*time.Second, tick)
			testkit.WantBetween(t, fmt.Sprint("states a second beside ", chunks), p.watch(2*time.Second, tick).perSecond, 59, 61)
			testkit.WantEqual(t, "pending records of the chunks", p.server.Stats().PendingBytes < size, true)
		}
	})
}

func TestJitterIsNotTakenForAQueue(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, jitter := range []int{30, 60, 100, 150, 250} {
			measure := func(ticking func(*pair, func() []byte) func()) time.Duration {
				p := v.newPair(t, quick(datagramLane))
				p.reconnect(netsim.Config{Seed: 1, Delay: 20 * time.Millisecond, Jitter: time.Duration(jitter) * time.Millisecond})
				tick := ticking(p, churning(1, 500, 100))
				p.watch(3*time.Second, tick)
				return p.watch(20*time.Second, tick).age(0.99)
			}
			testkit.WantBetween(t, fmt.Sprintf("p99 age at %d ms of jitter", jitter), measure((*pair).publishing), 0, measure((*pair).posting)*5/4)
		}
	})
}

func TestALargeSnapshotCrossesHeavyLossInSeconds(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for seed, size := range []int{60 << 10, 300 << 10, 1 << 20, 1 << 20} {
			p := v.newPair(t, uncompressed(datagramLane))
			p.reconnect(netsim.Config{Seed: uint64(seed), Delay: oneWay, Loss: 0.4})
			p.offer(testkit.Noise(1, size))
			p.awaitCurrent(15 * time.Second)
		}
	})
}

func TestALongerRouteIsNotTakenForAQueueForGood(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, longer := range []int{40, 60, 80, 90, 100, 110, 150, 300} {
			p := v.newPair(t, quick(datagramLane))
			tick := p.publishing(churning(1, 500, 100))
			p.watch(time.Second, tick)
			delay := oneWay + time.Duration(longer)*time.Millisecond
			// A moment of real queueing makes the stream hold back.
			p.check(p.server.links[transport.Unreliable].Configure(netsim.Config{Delay: delay + 200*time.Millisecond}))
			p.watch(5*frameTime, tick)
			p.check(p.server.links[transport.Unreliable].Configure(netsim.Config{Delay: delay}))
			p.watch(10*time.Second, tick)
			testkit.WantBetween(t, fmt.Sprintf("states a second on a route %d ms longer", longer), p.watch(5*time.Second, tick).perSecond, 55, 61)
		}
	})
}
