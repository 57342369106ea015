package machine

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// flow checks one direction against what was sent.
type flow struct {
	from, to *side
	sent     []wire.Packet
	seen     map[int]bool
	owed     [4][]int // reliable packets, by channel
	newest   [4]int
	missing  int
}

func (f *flow) offer(p *pair, random *rand.Rand, largest int) {
	size := 4 + random.IntN([]int{20, 1400, 5000, largest - 3}[random.IntN(4)])
	packet := wire.Packet{Channel: uint8(random.IntN(4)), Delivery: wire.Delivery(random.IntN(3)), Data: payload(len(f.sent), size)}
	if !p.offer(f.from, packet) {
		return
	}
	if packet.Delivery == wire.Reliable {
		f.owed[packet.Channel] = append(f.owed[packet.Channel], len(f.sent))
		f.missing++
	}
	f.sent = append(f.sent, packet)
}

func (f *flow) check(p *pair) {
	for _, got := range p.drain(f.to) {
		n := numberOf(got.Data)
		want, owed := f.sent[n], f.owed[got.Channel]
		if f.seen[n] || got.Channel != want.Channel || !bytes.Equal(got.Data, want.Data) || (got.Delivery == wire.Reliable) != (want.Delivery == wire.Reliable) {
			p.t.Fatalf("packet %d is changed, or a copy", n)
		}
		f.seen[n] = true
		if got.Delivery == wire.Unsequenced {
			continue
		}
		if n < f.newest[got.Channel] || len(owed) > 0 && n > owed[0] {
			p.t.Fatalf("%v packet %d is out of order on channel %d", got.Delivery, n, got.Channel)
		}
		f.newest[got.Channel] = n
		if got.Delivery == wire.Reliable {
			f.owed[got.Channel] = owed[1:]
			f.missing--
		}
	}
}

func TestMixedTrafficKeepsEachPromiseOnABadNetwork(t *testing.T) {
	seeds := uint64(24)
	if testenv.Race {
		seeds = 5 // the machine has no goroutine, and the detector makes it thirty times slower
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, cfg, network := rand.New(rand.NewPCG(seed, 0)), defaults(), badLink(seed)
			cfg.MaxPacket, cfg.MTU = 20_000, []int{MinMTU, 1392, MaxMTU}[seed%3]
			cfg.MaxWaiting = []int{1, 10_000, 1 << 20, 1 << 20}[seed%4]
			if cfg.Checksum = seed%5 < 2; cfg.Checksum {
				network.Corrupt = 0.02
			}
			p := connected(t, cfg, network)
			flows := []*flow{{from: &p.client, to: &p.server, seen: map[int]bool{}}, {from: &p.server, to: &p.client, seen: map[int]bool{}}}
			p.until("all reliable packets have arrived", func() bool {
				done := true
				for _, f := range flows {
					if len(f.sent) < 250 && random.IntN(8) == 0 {
						f.offer(p, random, cfg.MaxPacket)
					}
					if p.now/time.Second%3 > 0 { // the receiver naps
						f.check(p)
					}
					done = done && len(f.sent) == 250 && f.missing == 0
				}
				return done
			})
			p.until("all is acknowledged", func() bool {
				flows[0].check(p)
				flows[1].check(p)
				return p.client.sender.empty() && p.server.sender.empty()
			})
			for _, f := range flows {
				if s, in := &f.from.sender, &f.to.inbox; s.window.used != 0 || len(s.positions) != 0 || in.early != 0 || in.reserved != 0 {
					t.Errorf("left over: %d in flight, %d positions, %d early, %d reserved", s.window.used, len(s.positions), in.early, in.reserved)
				}
			}
		})
	}
}

func TestEachKindOfNumberWraps(t *testing.T) {
	for _, delivery := range []wire.Delivery{wire.Reliable, wire.Sequenced, wire.Unsequenced} {
		network := slowLink
		if delivery == wire.Reliable {
			network = badLink(1)
		}
		p := connected(t, defaults(), network)
		const count = 2*math.MaxUint16 + 100
		sent, received, reliable := 0, 0, uint64(0)
		p.until("all have arrived", func() bool {
			for i := 0; i < 200 && sent < count && p.offer(&p.client, wire.Packet{Delivery: delivery, Data: payload(sent, 4)}); i++ {
				sent++
			}
			for _, got := range p.drain(&p.server) {
				if numberOf(got.Data) != received {
					t.Fatalf("%v packet %d came in place of %d", delivery, numberOf(got.Data), received)
				}
				if received++; got.Delivery != delivery {
					reliable++
				}
			}
			return received == count
		})
		want := map[wire.Delivery]uint64{wire.Sequenced: 2}[delivery]
		if promoted := p.client.Stats().Promoted; promoted != want || reliable != want {
			t.Errorf("%v: %d promoted, %d arrived so, want %d", delivery, promoted, reliable, want)
		}
	}
}

func TestPacketsLeaveWithTheNextFlushInTheOrderOfSend(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	want := []wire.Delivery{wire.Unsequenced, wire.Reliable, wire.Unsequenced, wire.Sequenced, wire.Reliable}
	for _, delivery := range want {
		p.offer(&p.client, wire.Packet{Delivery: delivery})
	}
	p.run(slowLink.Delay + ms)
	var got []wire.Delivery
	for _, packet := range p.drain(&p.server) {
		got = append(got, packet.Delivery)
	}
	if !slices.Equal(got, want) {
		t.Errorf("after one trip, empty packets came as %v, want %v", got, want)
	}
}

func TestALossHoldsUpOnlyItsChannelAndForAboutARoundTrip(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	p.run(10 * time.Second)
	p.client.lose = func(*wire.Datagram) bool { return true }
	p.offer(&p.client, wire.Packet{Data: []byte("a")})
	p.step()
	p.client.lose = nil
	p.offer(&p.client, wire.Packet{Delivery: wire.Sequenced, Data: []byte("b")})
	p.offer(&p.client, wire.Packet{Delivery: wire.Unsequenced, Data: []byte("c")})
	p.offer(&p.client, wire.Packet{Channel: 1, Data: []byte("d")})
	var got []byte
	took := p.until("all have arrived", func() bool {
		for _, packet := range p.drain(&p.server) {
			got = append(got, packet.Data...)
		}
		return len(got) == 4
	})
	if string(got) != "cdab" || took > 180*ms || p.client.Stats().Retransmitted != 1 {
		t.Errorf("got %q after %v with %+v", got, took, p.client.Stats())
	}
}

func TestS21LargeStatesStayUnreliableAndAJoinCompletes(t *testing.T) {
	p := connected(t, defaults(), netsim.Config{Seed: 21, Loss: 0.05, Delay: 50 * ms, Jitter: 10 * ms})
	stateBytes := 0
	p.server.lose = func(d *wire.Datagram) bool {
		for _, c := range d.Commands {
			if c.Channel == 1 && c.Kind != wire.SendUnreliableFragment {
				t.Fatalf("a state went as %v", c.Kind)
			} else if c.Channel == 1 {
				stateBytes += len(c.Data)
			}
		}
		return false
	}
	const ticks, size = 600, 4096
	join := payload(-1, 60_000)
	p.offer(&p.server, wire.Packet{Data: join})
	states, joined := 0, false
	for tick := range ticks + 10 {
		if tick < ticks && !p.offer(&p.server, wire.Packet{Channel: 1, Delivery: wire.Sequenced, Data: payload(tick, size)}) {
			t.Fatalf("state %d met a queue", tick)
		}
		p.run(16 * ms)
		for _, got := range p.drain(&p.client) {
			if got.Channel == 0 {
				joined = bytes.Equal(got.Data, join)
			} else if n := numberOf(got.Data); !bytes.Equal(got.Data, payload(n, size)) || tick-n > 4 {
				t.Fatalf("at tick %d, state %d is partial or stale", tick, n)
			} else {
				states++
			}
		}
	}
	// Four fragments arrive 0.95^4 = 81% of the time.
	if !joined || stateBytes != ticks*size || states < ticks*3/4 || states == ticks || p.client.Stats().Abandoned == 0 {
		t.Errorf("joined: %v; %d state bytes sent; %d states arrived; %+v", joined, stateBytes, states, p.client.Stats())
	}
}

func TestS22JitterInTheRoundTripDropsNothing(t *testing.T) {
	p := connected(t, defaults(), netsim.Config{Seed: 22})
	p.run(6 * time.Second)
	// To the sender, a receiver that polls once a frame is a round trip that jumps.
	if err := p.client.link.Configure(netsim.Config{Delay: 16 * ms, Jitter: 17 * ms}); err != nil {
		t.Fatal(err)
	}
	for tick := range 1000 {
		p.offer(&p.server, wire.Packet{})
		p.offer(&p.server, wire.Packet{Channel: 1, Delivery: wire.Sequenced})
		p.run(16 * ms)
		if got := len(p.drain(&p.client)); got != 2 {
			t.Fatalf("tick %d brought %d of 2 packets", tick, got)
		}
	}
}

func TestSteadyTrafficDoesNotAllocate(t *testing.T) {
	cfg := defaults()
	cfg.Checksum = true
	p := connected(t, cfg, netsim.Config{})
	toServer := func(_ udpsock.Route, b []byte) { p.server.host.Handle(clientAddr, b, p.now, discard) }
	toClient := func(_ udpsock.Route, b []byte) { p.client.host.Handle(serverAddr, b, p.now, discard) }
	data, dst, received := make([]byte, 5000), make([]byte, 5000), 0
	allocs := testing.AllocsPerRun(200, func() {
		p.now += ms
		p.offer(&p.client, wire.Packet{Data: data})
		p.offer(&p.client, wire.Packet{Delivery: wire.Sequenced, Data: data[:100]})
		p.offer(&p.client, wire.Packet{Delivery: wire.Unsequenced, Data: data[:100]})
		p.client.host.Flush(p.now, toServer)
		p.server.host.Flush(p.now, toClient)
		for p.server.Readable() {
			p.server.Receive(dst[:0], p.now)
			received++
		}
	})
	if allocs != 0 || received != 3*201 {
		t.Errorf("%v allocations a round, %d packets", allocs, received)
	}
}
