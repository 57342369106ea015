package deltamw

import (
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// drain counts the packets that an end has to send at a time, and ends the test if they never stop.
func (p *pair) drain(end *testEnd, now time.Time) (packets int) {
	p.Helper()
	for range end.Outgoing(now) {
		packets++
		if packets > 1000 {
			p.Fatal("Outgoing does not end")
		}
	}
	return packets
}

// playByClock plays a match in which the server's game reads another clock than the network.
func (p *pair) playByClock(d time.Duration, clock func() time.Time) {
	p.Helper()
	for range d / frameTime {
		p.offer(scene(int(p.tick)))
		for _, link := range p.client.links {
			for packet, ok := link.Receive(p.now); ok; packet, ok = link.Receive(p.now) {
				p.check(p.server.Handle(packet, clock()))
			}
		}
		for packet := range p.server.Outgoing(clock()) {
			p.server.links[packet.Lane].Send(p.now, packet.Bytes)
		}
		p.serve(p.client)
		p.now = p.now.Add(frameTime)
	}
}

func TestTheTimeThatDeadlineFirstReturnsIsOneThatOutgoingTakes(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newUnconnectedPair(t)
		p.client.Connect()
		first, waits := p.client.Deadline()
		testkit.WantEqual(t, "it has a deadline", waits, true)
		testkit.WantEqual(t, "packets", p.drain(p.client, first), 1)
		testkit.WantEqual(t, "packets at the same time again", p.drain(p.client, first), 0)
		p.settle()
		p.confirm(scene(1))
		testkit.WantEqual(t, "packets at the zero time", p.drain(p.server, time.Time{}), 0)
	})
}

func TestAStreamGoesOnWhateverTheGamesClockDoes(t *testing.T) {
	const year = 365 * 24 * time.Hour
	inBothVersions(t, func(t *testing.T, v version) {
		for _, step := range []time.Duration{-100 * year, -time.Hour, -time.Second, -30 * time.Millisecond, 5 * time.Second, time.Hour, 250 * year} {
			t.Run(step.String(), func(t *testing.T) {
				p := v.newPair(t, quick(datagramLane))
				p.play(time.Second)
				stepped := func() time.Time { return p.now.Add(step) }
				// Only a timer makes up for this loss.
				outage := netsim.Config{Delay: oneWay, Outages: []netsim.Outage{{Length: 700 * time.Millisecond}}}
				p.server.links[transport.Unreliable] = testkit.Must(netsim.NewLink(outage))
				p.playByClock(3*time.Second, stepped)
				before := len(p.client.taken)
				p.playByClock(time.Second, stepped)
				p.wantOpen()
				testkit.WantBetween(t, "states in a second", len(p.client.taken)-before, 55, 61)
			})
		}
	})
}

func TestSilenceStillEndsAConnectionAfterTheClockWasSetBack(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		earlier := p.now.Add(-time.Hour)
		for passed := time.Duration(0); passed <= 11*time.Second; passed += 100 * time.Millisecond {
			p.drain(p.server, earlier.Add(passed))
		}
		testkit.WantError(t, p.server.Err(), ErrPeerGone)
	})
}

func TestAfterAPauseInItsCallsAnEndGivesThePeerAMoment(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, pause := range []time.Duration{11 * time.Second, time.Hour, 1000 * time.Hour} {
			p := v.newPair(t)
			p.now = p.now.Add(pause)
			p.settle()
			p.confirm(scene(1))

			p.client.lose = loseAll
			p.run(3 * oneWay)
			p.now = p.now.Add(pause)
			p.run(3 * time.Second)
			testkit.WantError(t, p.server.Err(), ErrPeerGone)
		}
	})
}

func TestTheShortestSilenceOutlivesALostKeepAlive(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{Silence: 2 * time.Second}})
		p.reconnect(netsim.Config{Delay: 200 * time.Millisecond})
		p.run(3 * time.Second)
		for range 5 {
			p.client.lose = func(Packet) bool {
				p.client.lose = nil
				return true
			}
			p.run(4 * time.Second)
			p.check(errors.Join(p.server.Err(), p.client.Err()))
		}
	})
}
