package machine

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestAStalledReceiverHoldsTheSenderBackForAsLongAsItLikes(t *testing.T) {
	cfg := defaults()
	cfg.MaxWaiting = 100_000
	p := connected(t, cfg, slowLink)
	sent := 0
	for range 60_000 {
		if p.offer(&p.client, wire.Packet{Data: payload(sent, 1000)}) {
			sent++
		}
		p.step()
	}
	p.offer(&p.client, wire.Packet{Delivery: wire.Unsequenced})
	p.run(time.Second)
	if s := p.server.Stats(); sent*1000 > cfg.MaxWaiting+maxWindow+maxQueued+1000 || s.Withheld == 0 || s.Overflowed != 1 || p.client.Stats().Busy == 0 {
		t.Fatalf("%d packets were taken; %+v", sent, s)
	}
	received := 0
	took := p.until("all have arrived", func() bool {
		for _, got := range p.drain(&p.server) {
			if !bytes.Equal(got.Data, payload(received, 1000)) {
				t.Fatalf("packet %d is wrong", received)
			}
			received++
		}
		return received == sent
	})
	if rtt := p.client.Stats().RTT; took > time.Second || rtt > 600*ms {
		t.Errorf("it took %v to resume, and the round trip looks like %v", took, rtt)
	}
}

func TestUnsequencedPacketsResumeAfterALongStall(t *testing.T) {
	cfg := defaults()
	cfg.MaxWaiting = 1
	p := connected(t, cfg, slowLink)
	for n := range uint16(40_000) {
		p.inject(wire.Command{Kind: wire.SendUnsequenced, Order: n + 1})
	}
	p.drain(&p.server)
	if p.inject(wire.Command{Kind: wire.SendUnsequenced, Order: 40_001}); !p.server.Readable() {
		t.Errorf("the newest packet was dropped: %+v", p.server.Stats())
	}
}

func TestAFragmentIsNotJoinedWithOneFromTheLapBefore(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	half := func(index uint32, data string) wire.Command {
		return wire.Command{Kind: wire.SendUnreliableFragment, Order: 1, Data: []byte(data), Fragment: wire.Fragment{Count: 2, Index: index, Total: 6, Offset: 3 * index}}
	}
	p.inject(half(0, "old"))
	for n := range 1 << 16 {
		p.inject(wire.Command{Kind: wire.SendReliable, WantsAck: true, Seq: uint16(n + 1)})
		p.server.Receive(nil, p.now)
	}
	p.inject(half(0, "new"), half(1, "est"))
	if got := p.drain(&p.server); len(got) != 1 || string(got[0].Data) != "newest" {
		t.Errorf("got %q", got)
	}
}

func TestANarrowPeerMakesSendBusyAndNotLate(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	p.server.LimitBandwidth(20_000)
	p.run(time.Second)
	p.stream(wire.Unsequenced, 2*time.Second)
	if took := p.until("the queue is empty", func() bool { return p.client.sender.empty() }); took > 200*ms {
		t.Errorf("the last packet waited %v", took)
	}
}

// stream offers packets for some time, and returns the bytes a second that arrive.
func (p *pair) stream(delivery wire.Delivery, d time.Duration) float64 {
	total := 0
	for end := p.now + d; p.now < end; p.step() {
		p.offer(&p.client, wire.Packet{Delivery: delivery, Data: make([]byte, 1300)})
		for _, got := range p.drain(&p.server) {
			total += len(got.Data)
		}
	}
	return float64(total) / d.Seconds()
}

// As in libenet, the limit paces unreliable packets, and leaves reliable ones the
// smallest window: three packets in each round trip of 100 ms.
func TestThePeersBandwidthIsKept(t *testing.T) {
	for delivery, want := range map[wire.Delivery]float64{wire.Reliable: 39_000, wire.Unsequenced: 50_000} {
		p := connected(t, defaults(), slowLink)
		for limit := range uint32(50_001) {
			p.server.LimitBandwidth(limit)
		}
		p.run(time.Second)
		if rate := p.stream(delivery, 10*time.Second); rate < 0.96*want || rate > 1.01*want {
			t.Errorf("%v: %.0f B/s under a limit of 50,000", delivery, rate)
		}
		p.server.LimitBandwidth(0)
		if rate := p.stream(delivery, 2*time.Second); rate < 400_000 {
			t.Errorf("%v: %.0f B/s with the limit lifted", delivery, rate)
		}
	}
}

// A Godot 4 server with max_channels set declares that number, plus two, as its bandwidth.
func TestADeclaredBandwidthDelaysNoReliablePacket(t *testing.T) {
	for _, declared := range []uint32{4, 34, 257, 2000} {
		p := connected(t, defaults(), slowLink)
		p.server.LimitBandwidth(declared)
		p.run(time.Second)
		for range 20 {
			p.offer(&p.client, wire.Packet{Data: make([]byte, 1000)})
			took := p.until("the packet arrives", func() bool { return len(p.drain(&p.server)) > 0 })
			if took > slowLink.Delay+5*ms {
				t.Fatalf("at %d B/s a packet took %v", declared, took)
			}
		}
	}
}

func TestALateBandwidthLimitDoesNotReplaceANewerOne(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	for _, seq := range []uint16{2, 4, 3} {
		p.inject(wire.Command{Kind: wire.BandwidthLimit, WantsAck: true, Channel: controlChannel, Seq: seq, Bandwidth: wire.Bandwidth{Incoming: uint32(seq)}})
	}
	if got := p.server.Stats().PeerBandwidth; got != 4 {
		t.Errorf("the limit of command %d holds", got)
	}
}

func TestRandomLossKeepsTheWindowAndANarrowLinkShrinksIt(t *testing.T) {
	p := connected(t, defaults(), netsim.Config{Seed: 1, Delay: 50 * ms, Loss: 0.05})
	if rate := p.stream(wire.Reliable, 10*time.Second); rate < 0.8*maxWindow/0.1 {
		t.Errorf("%.0f B/s at 5%% loss, of the %d that a window a round trip allows", rate, 10*maxWindow)
	}

	const capacity = 50_000
	p = connected(t, defaults(), netsim.Config{Delay: 50 * ms, Rate: capacity})
	rate := p.stream(wire.Reliable, 30*time.Second)
	if offered := float64(p.client.Stats().BytesSent) / 30; rate < 0.85*capacity || offered > 1.6*capacity {
		t.Errorf("%.0f B/s offered and %.0f delivered on a link of %d", offered, rate, capacity)
	}
}

func fragment(channel uint8, seq uint16, f wire.Fragment, size int) wire.Command {
	return wire.Command{Kind: wire.SendFragment, WantsAck: true, Channel: channel, Seq: seq, Order: 1, Fragment: f, Data: make([]byte, size)}
}

func TestAThirdLargePacketWaitsForRoomAndThenArrives(t *testing.T) {
	cfg := defaults()
	cfg.MaxPacket = 2000
	p := connected(t, cfg, slowLink)
	first, second := wire.Fragment{Count: 2, Total: 2000}, wire.Fragment{Count: 2, Index: 1, Total: 2000, Offset: 1000}
	p.inject(fragment(1, 1, first, 1000), fragment(2, 1, first, 1000), fragment(0, 1, first, 1000), fragment(0, 2, second, 1000))
	if p.server.Readable() || p.server.inbox.reserved != 4000 {
		t.Fatalf("%d bytes are reserved", p.server.inbox.reserved)
	}
	p.inject(fragment(2, 2, second, 1000))
	if got := p.drain(&p.server); len(got) != 2 || got[0].Channel != 2 || got[1].Channel != 0 {
		t.Errorf("got %d packets, want those of channels 2 and 0", len(got))
	}
}

func TestCommandsThatNeverGetTheirTurnAreBounded(t *testing.T) {
	cfg := defaults()
	cfg.MaxWaiting = 64 * entryCost
	for _, kind := range []wire.Kind{wire.SendReliable, wire.SendUnreliable} {
		p := connected(t, cfg, slowLink)
		for seq := range uint16(1000) {
			p.inject(wire.Command{Kind: kind, WantsAck: kind == wire.SendReliable, Seq: 2 + seq, Order: 1})
		}
		if s := p.server.Stats(); s.Overflowed != 1000-64 || len(p.server.acks) > 64 {
			t.Errorf("%v: %d acks, %+v", kind, len(p.server.acks), s)
		}
	}
}

func TestAReliablePacketThatCannotBeTakenEndsTheConnectionByName(t *testing.T) {
	for name, c := range map[string]struct {
		commands []wire.Command
		want     error
	}{
		"too large":          {[]wire.Command{fragment(0, 1, wire.Fragment{Count: 800, Total: 1<<20 + 1}, 9)}, transport.ErrTooLarge},
		"4 GiB":              {[]wire.Command{fragment(0, 1, wire.Fragment{Count: 800, Total: 1<<32 - 1}, 9)}, transport.ErrTooLarge},
		"too many fragments": {[]wire.Command{fragment(0, 1, wire.Fragment{Count: wire.MaxFragments + 1, Total: 1 << 20}, 9)}, transport.ErrTooLarge},
		"no beginning":       {[]wire.Command{fragment(0, 1, wire.Fragment{Count: 2, Index: 1, Total: 18, Offset: 9}, 9)}, ErrProtocol},
		"short":              {[]wire.Command{fragment(0, 1, wire.Fragment{Count: 1, Total: 18}, 9)}, ErrProtocol},
		"interrupted":        {[]wire.Command{fragment(0, 1, wire.Fragment{Count: 2, Total: 18}, 9), {Kind: wire.SendReliable, WantsAck: true, Seq: 2}}, ErrProtocol},
	} {
		p := connected(t, defaults(), slowLink)
		p.inject(c.commands...)
		p.run(100 * ms)
		if !errors.Is(p.server.Err(), c.want) || p.server.Readable() || !errors.Is(p.client.Err(), ErrRemote) {
			t.Errorf("%s: the server has %v, the client %v", name, p.server.Err(), p.client.Err())
		}
	}
}

func FuzzHandle(f *testing.F) {
	script := func(commands ...wire.Command) (b []byte) {
		for _, c := range commands {
			encoded := c.Append(nil)
			b = append(append(b, byte(len(encoded))), encoded...)
		}
		return b
	}
	f.Add(script(fragment(0, 2, wire.Fragment{Count: 2, Index: 1, Total: 8, Offset: 4}, 4), fragment(0, 1, wire.Fragment{Count: 2, Total: 8}, 4)))
	f.Add(script(connect(1), wire.Command{Kind: wire.Acknowledge, Seq: 2}, wire.Command{Kind: wire.Acknowledge, Channel: controlChannel, Seq: 2}))
	f.Add(script(wire.Command{Kind: wire.SendUnreliable, Seq: 1, Order: 1}, wire.Command{Kind: wire.SendReliable, WantsAck: true, Seq: 1, Data: make([]byte, 200)},
		wire.Command{Kind: wire.SendReliable, WantsAck: true, Seq: 2}, wire.Command{Kind: wire.Disconnect, WantsAck: true}))
	f.Add(script(wire.Command{Kind: wire.BandwidthLimit, Bandwidth: wire.Bandwidth{Incoming: 1}}, wire.Command{Kind: wire.SendUnsequenced, Order: 9},
		wire.Command{Kind: wire.SendUnreliableFragment, Order: 1, Fragment: wire.Fragment{Count: 1, Total: 1}, Data: []byte{1}}))
	// A script is datagram bodies, each after its length. They get the headers that
	// reach a connected server, a listener and a connecting client.
	f.Fuzz(func(t *testing.T, script []byte) {
		cfg := defaults()
		cfg.MaxPacket, cfg.MaxWaiting = 300, 200
		p, waiting := connected(t, cfg, netsim.Config{}), newPair(t, cfg, cfg, netsim.Config{Loss: 1})
		for i := 0; len(script) > 0; i++ {
			size := min(int(script[0]), len(script)-1)
			body := script[1:][:size]
			script = script[1+size:]
			_ = p.server.Send(wire.Packet{Data: body}) // something to acknowledge, while it lives
			for _, id := range []uint16{p.server.route.id, wire.NoPeer} {
				header := wire.Header{Peer: id, Session: p.server.session, Timed: true}
				p.server.host.Handle(clientAddr, append(header.Append(nil), body...), p.now, discard)
			}
			p.server.host.Handle(clientAddr, body, p.now, discard)
			waiting.client.host.Handle(serverAddr, append(wire.Header{Peer: waiting.client.route.id, Timed: true}.Append(nil), body...), waiting.now, discard)
			waiting.step()
			p.now += 20 * ms
			p.server.host.Flush(p.now, discard)
			if i%8 == 7 {
				p.drain(&p.server)
			}
			if in := &p.server.inbox; in.early < 0 || in.early > 600 || in.reserved < 0 || in.reserved > 600 || in.waiting() > 2000 {
				t.Fatalf("%d early, %d reserved, %d waiting", in.early, in.reserved, in.waiting())
			}
		}
	})
}
