package deltamw

import (
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func chained(lanes transport.Limits) Config {
	config := quick(lanes)
	config.Chained = true
	return config
}

// distances plays for a second, and returns the least and the most by which a delta was ahead of its base.
func (p *pair) distances() (least, most uint64) {
	least = wire.MaxNumber
	p.server.lose = func(packet Packet) bool {
		if p.has(packet, wire.KindSnapshot) {
			delta, err := p.messages(packet.Bytes, wire.KindSnapshot)[0].Snapshot()
			p.check(err)
			least = min(least, delta.Target)
			most = max(most, delta.Target)
		}
		return false
	}
	p.play(time.Second)
	p.server.lose = nil
	return least, most
}

func (p *pair) wantChain(want bool) {
	p.Helper()
	least, most := p.distances()
	if want {
		testkit.WantEqual(p, "the longest distance to a base", most, 1)
	} else {
		testkit.WantBetween(p, "the shortest distance to a base", least, uint64(2*oneWay/frameTime), 32)
	}
}

func TestDeltasChainOnlyWhenAskedAndOnlyOnAReliableLane(t *testing.T) {
	for name, c := range map[string]struct {
		version        version
		server, client Config
		chains         bool
	}{
		"asked":                 {version2, chained(streamLane), quick(streamLane), true},
		"not asked":             {version2, quick(streamLane), quick(streamLane), false},
		"asked by the receiver": {version2, quick(streamLane), chained(streamLane), false},
		"on an unreliable lane": {version2, chained(datagramLane), chained(datagramLane), false},
		"with both lanes":       {version2, chained(bothLanes), chained(bothLanes), false},
		"in version 1":          {version1, chained(streamLane), chained(streamLane), false},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.version.newPair(t, c.server, c.client)
			p.play(time.Second)
			p.wantChain(c.chains)
		})
	}
}

func TestAChainIsAckedRarelyAndHoldsOneState(t *testing.T) {
	const size = 10_000
	p := version2.newPair(t, chained(streamLane))
	tick := p.publishing(churning(1, size, 50))
	p.watch(time.Second, tick)
	got := p.watch(10*time.Second, tick)
	testkit.WantBetween(t, "states a second", got.perSecond, 60, 60)
	testkit.WantBetween(t, "packets back in 10 s", got.answered.packets, 10, 25)
	for _, end := range p.ends() {
		testkit.WantBetween(t, "memory", end.Stats().Memory, size, 3*size)
	}
}

func TestAChainThatIsNotAckedHasABound(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		most   int
	}{
		"count": {Limits{PendingRecords: 4}, 4 * 4},
		"bytes": {Limits{PendingBytes: 1000}, 1000 / 50},
		"time":  {Limits{PendingRecords: 1000}, 60},
	} {
		t.Run(name, func(t *testing.T) {
			config := chained(streamLane)
			config.Limits = c.limits
			p := version2.newPair(t, config)
			next := churning(1, 100, 50)
			p.confirm(next())
			p.client.lose = loseAll
			got := p.watch(8*time.Second, p.publishing(next))
			testkit.WantBetween(t, "states", len(got.ages), 2, c.most)
			p.client.lose = nil
			p.awaitCurrent(2 * time.Second)
		})
	}
}

func TestAChainThatBreaksGoesOn(t *testing.T) {
	var refusal error
	for name, mishap := range map[string]func(*pair){
		"a refusal": func(p *pair) {
			refusal = errors.New("loading")
			p.play(2 * frameTime)
			refusal = nil
		},
		"a missing base": func(p *pair) { p.client.loseBaselines() },
		"re-attaching":   (*pair).reattach,
		"a reset":        func(p *pair) { p.server.Reset(world) },
	} {
		t.Run(name, func(t *testing.T) {
			config := chained(streamLane)
			config.Install = func(Message) error { return refusal }
			for _, goesOn := range []bool{true, false} {
				p := version2.newPair(t, config)
				p.play(time.Second)
				mishap(p)
				if goesOn {
					p.play(time.Second)
					p.wantChain(true)
				}
				p.awaitCurrent(2 * time.Second)
				testkit.WantBetween(t, "fulls", p.server.Stats().Fulls.Total(), 1, 2)
				testkit.WantEqual(t, "errors", p.client.Stats().Errors, 0)
			}
		})
	}
}

func TestAChainEndsWhenAnUnreliableLaneAppears(t *testing.T) {
	p := version2.newPair(t, chained(streamLane))
	p.play(time.Second)
	for _, end := range p.ends() {
		end.noteChannel(bothLanes, false)
	}
	p.play(time.Second)
	p.wantChain(false)
	p.awaitCurrent(oneWay)
}

func TestAChainOnANarrowLinkStillSkipsStates(t *testing.T) {
	p := version2.newPair(t, chained(streamLane))
	p.narrow(transport.Reliable, 20_000, bottomless)
	tick := p.publishing(churning(1, 2000, 1000))
	p.watch(5*time.Second, tick)
	got := p.watch(10*time.Second, tick)
	testkit.WantBetween(t, "states a second", got.perSecond, 12, 20)
	testkit.WantBetween(t, "the oldest", got.age(1), oneWay, 500*time.Millisecond)
}
