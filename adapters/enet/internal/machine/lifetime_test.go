package machine

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func connect(id uint32) wire.Command {
	return wire.Command{Kind: wire.Connect, WantsAck: true, Channel: controlChannel, Seq: 1, Handshake: wire.Handshake{
		SessionToClient: 3, SessionToServer: 1, MTU: 1400, Window: maxWindow, Channels: 2, ConnectID: id,
	}}
}

// knock sends the server one command from a stranger, and returns the answer, if any.
func (p *pair) knock(from udpsock.Route, header wire.Header, c wire.Command) (answer wire.Datagram) {
	header.Timed = true
	datagram := c.Append(header.Append(nil))
	p.server.host.Handle(from, datagram, p.now, func(_ udpsock.Route, b []byte) {
		if answer.Parse(b, false) != nil || c.Kind == wire.Connect && len(b) > len(datagram) {
			p.t.Fatalf("%d bytes are answered with %x", len(datagram), b)
		}
	})
	return answer
}

func stranger(i int) udpsock.Route {
	return udpsock.Route{Remote: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.9"), uint16(i))}
}

func TestTheHandshakeAgreesOnTheSmallerSettingsThroughLoss(t *testing.T) {
	for seed := range uint64(100) {
		client, server, network := defaults(), defaults(), badLink(seed)
		client.ConnectData, client.Channels, server.MTU, network.Loss = 99, 200, 700, 0.25
		p := newPair(t, client, server, network)
		p.connect()
		p.run(time.Second)
		for _, s := range []side{p.client, p.server} {
			if s.Channels() != 4 || s.ConnectData() != 99 || s.MaxUnfragmented() != 700-28 || s.host.Stats().Peers != 1 {
				t.Fatalf("seed %d: %d channels, data %d, %d unfragmented, %+v", seed, s.Channels(), s.ConnectData(), s.MaxUnfragmented(), s.host.Stats())
			}
		}
	}
}

func TestHalfOpenConnectionsTakeNoSlotAndExpire(t *testing.T) {
	cfg := defaults()
	cfg.MaxPeers = 1
	p := newPair(t, cfg, cfg, slowLink)
	strangers := 0
	p.until("the real client is in", func() bool {
		for range 150 {
			strangers++
			p.knock(stranger(strangers), wire.Header{Peer: wire.NoPeer}, connect(1))
		}
		return p.server.Peer != nil
	})
	if s := p.server.host.Stats(); s.HalfOpen > maxHalfOpen || s.Evicted == 0 || s.Peers != 1 || p.client.Stats().Retransmitted > 0 {
		t.Errorf("after %d strangers: %+v", strangers, s)
	}
	p.run(cfg.IdleTimeout + time.Second)
	if s := p.server.host.Stats(); s.HalfOpen != 0 || s.Peers != 1 {
		t.Errorf("after the timeout: %+v", s)
	}
}

func TestOnlyTheRightEchoFinishesAHandshakeAndOnlyWithinMaxPeers(t *testing.T) {
	cfg := defaults()
	cfg.MaxPeers = 1
	p := newPair(t, cfg, cfg, slowLink)
	hello := wire.Header{Peer: wire.NoPeer}
	answers := []wire.Datagram{p.knock(stranger(0), hello, connect(1)), p.knock(stranger(1), hello, connect(1))}
	finish := func(i int, seqError, timeError uint16) wire.Datagram {
		granted := answers[i].Commands[0].Handshake
		if granted.SessionToClient != 0 || granted.SessionToServer != 2 {
			t.Fatalf("sessions 3 and 1 were followed by %+v", granted)
		}
		return p.knock(stranger(i), wire.Header{Peer: granted.Peer, Session: granted.SessionToServer},
			ack{controlChannel, answers[i].Commands[0].Seq + seqError, answers[i].SentTime + timeError}.command())
	}
	if a, b := answers[0], answers[1]; a.SentTime == b.SentTime || a.Commands[0].Seq == b.Commands[0].Seq {
		t.Error("one client's echo gives away half of another's")
	}
	finish(0, 0, 1)
	if finish(0, 1, 0); p.server.host.Backlog() != 0 {
		t.Fatal("a wrong echo got in")
	}
	if finish(0, 0, 0); p.server.host.Backlog() != 1 {
		t.Fatal("the right echo did not get in")
	}
	if answer := finish(1, 0, 0); len(answer.Commands) != 1 || answer.Commands[0].Kind != wire.Disconnect {
		t.Errorf("a second client got %+v", answer)
	}
	p.until("the third is refused", func() bool { return errors.Is(p.client.Err(), ErrRemote) })
	if s := p.server.host.Stats(); s.Peers != 1 || s.Refused != 2 {
		t.Errorf("%+v", s)
	}
}

// Whoever opens many handshakes from one address hits their ids without seeing an answer.
func TestAnAddressThatCannotReceiveGetsNoMoreThanItSent(t *testing.T) {
	for _, connects := range []uint32{1, crowd, 4000} {
		host, sent, answered := NewHost(defaults(), [32]byte{1}), 0, 0
		send := func(now time.Duration, id uint16, c wire.Command) {
			datagram := c.Append(wire.Header{Peer: id, Session: 2}.Append(nil))
			sent += len(datagram)
			host.Handle(stranger(0), datagram, now, func(_ udpsock.Route, b []byte) { answered += len(b) })
		}
		for id := range connects {
			send(0, wire.NoPeer, connect(id))
		}
		for now := verifyInterval; now < time.Second; now += verifyInterval {
			for id := range uint16(wire.NoPeer) {
				send(now, id, wire.Command{Kind: wire.Ping})
			}
		}
		if answered == 0 || answered > sent {
			t.Errorf("after %d connects, %d bytes were answered with %d", connects, sent, answered)
		}
	}
}

func TestOneSocketMayOpenManyConnections(t *testing.T) {
	cfg := defaults()
	cfg.MaxPeers, cfg.MaxPeersPerHost = 256, 256
	p := newPair(t, cfg, cfg, slowLink)
	var answers []wire.Datagram
	for id := range uint32(256) {
		p.knock(stranger(0), wire.Header{Peer: wire.NoPeer}, connect(id)) // its answer is lost
		answers = append(answers, p.knock(stranger(0), wire.Header{Peer: wire.NoPeer}, connect(id)))
	}
	for _, answer := range answers {
		c := answer.Commands[0]
		p.knock(stranger(0), wire.Header{Peer: c.Handshake.Peer, Session: c.Handshake.SessionToServer}, ack{c.Channel, c.Seq, answer.SentTime}.command())
	}
	if s := p.server.host.Stats(); s.Peers != 256 || s.HalfOpen != 0 {
		t.Errorf("%+v", s)
	}
}

func TestASlowHandshakeIsNotTakenForAnotherChecksumSetting(t *testing.T) {
	p := newPair(t, defaults(), defaults(), slowLink)
	p.server.lose = func(*wire.Datagram) bool { return true }
	p.run(5 * time.Second)
	p.server.lose = nil
	p.connect()
	if s := p.server.host.Stats(); s.ChecksumMismatch > 0 || s.LastMismatch != nil {
		t.Errorf("%+v", s)
	}
}

func TestDatagramsOfAnotherAddressOrSessionAreStray(t *testing.T) {
	p := connected(t, defaults(), slowLink)
	goodbye := wire.Command{Kind: wire.Disconnect, Channel: controlChannel}
	p.knock(stranger(0), wire.Header{Peer: p.server.route.id, Session: p.server.session}, goodbye)
	p.knock(clientAddr, wire.Header{Peer: p.server.route.id, Session: p.server.session + 1}, goodbye)
	p.knock(clientAddr, wire.Header{Peer: wire.NoPeer}, goodbye)
	if s := p.server.host.Stats(); p.server.Err() != nil || s.Stray != 2 || s.Malformed != 1 {
		t.Errorf("%v, %+v", p.server.Err(), s)
	}
}

func TestOtherSettingsAreNamedAtBothEnds(t *testing.T) {
	for _, onClient := range []bool{false, true} {
		client, server := defaults(), defaults()
		client.Checksum, server.Checksum = onClient, !onClient
		p := newPair(t, client, server, slowLink)
		p.until("the client gives up", p.client.Ended)
		if s := p.server.host.Stats(); !errors.Is(p.client.Err(), ErrChecksum) || !errors.Is(s.LastMismatch, ErrChecksum) || s.ChecksumMismatch == 0 || s.Peers > 0 {
			t.Errorf("the client has %v, the server %+v", p.client.Err(), s)
		}
	}

	// libenet compresses only when that saves bytes, so it can begin at any time.
	p := connected(t, defaults(), slowLink)
	datagram := append(wire.Header{Peer: p.server.route.id, Session: p.server.session}.Append(nil), 1, 2, 3)
	datagram[0] |= 0x40
	p.server.host.Handle(clientAddr, datagram, p.now, discard)
	if !errors.Is(p.server.Err(), wire.ErrCompressed) || p.server.host.Stats().Compressed != 1 {
		t.Errorf("%v, %+v", p.server.Err(), p.server.host.Stats())
	}
}

// Read without a checksum, some checksums are a valid ping in front of the server's answer.
func TestAServersChecksumIsNamedWhateverItsValue(t *testing.T) {
	server, network := defaults(), slowLink
	server.Checksum = true
	for seed := range uint64(128) {
		network.Seed = seed
		p := newPair(t, defaults(), server, network)
		p.until("the client has an answer", func() bool { return p.client.Ended() || p.client.Channels() > 0 })
		if !errors.Is(p.client.Err(), ErrChecksum) {
			t.Errorf("seed %d: the client has %v", seed, p.client.Err())
		}
	}
}

func TestS19AnIdlePeerStaysAndASilentOneIsGoneWithinTheTimeout(t *testing.T) {
	cfg := defaults()
	p := connected(t, cfg, badLink(19))
	p.run(5 * time.Minute)
	if err := errors.Join(p.client.Err(), p.server.Err()); err != nil {
		t.Fatal(err)
	}
	// One broken direction is enough, although the other still carries pings.
	p.server.lose = func(*wire.Datagram) bool { return true }
	p.offer(&p.server, wire.Packet{Data: make([]byte, 100_000)})
	took := p.until("both have given up", func() bool { return p.client.Ended() && p.server.Ended() })
	if took > cfg.IdleTimeout+200*ms || !errors.Is(p.client.Err(), ErrTimeout) {
		t.Errorf("%v after %v", p.client.Err(), took)
	}
	if h := p.server.host; len(h.peers)+len(h.all) > 0 || !p.server.sender.empty() {
		t.Error("the server still holds the peer or its packets")
	}
}

func TestTheThreeWaysToDisconnect(t *testing.T) {
	for name, c := range map[string]struct {
		leave   func(*Peer, uint32)
		packets int
		network func(seed uint64) netsim.Config
	}{
		"later": {(*Peer).DisconnectLater, 3, badLink},
		"plain": {(*Peer).Disconnect, 0, badLink},
		"now":   {(*Peer).DisconnectNow, 0, func(uint64) netsim.Config { return slowLink }},
	} {
		for seed := range uint64(20) {
			p := connected(t, defaults(), c.network(seed))
			for range 3 {
				p.offer(&p.client, wire.Packet{Data: make([]byte, 10_000)})
			}
			c.leave(p.client.Peer, 7)
			if err := p.client.Send(wire.Packet{}); !errors.Is(err, ErrLocal) {
				t.Errorf("%s: a later send gives %v", name, err)
			}
			p.until("both have ended", func() bool { return p.client.Ended() && p.server.Ended() })
			if got := len(p.drain(&p.server)); got != c.packets || !errors.Is(p.server.Err(), ErrRemote) || p.server.DisconnectData() != 7 {
				t.Errorf("%s, seed %d: %d packets, then %v with data %d", name, seed, got, p.server.Err(), p.server.DisconnectData())
			}
		}
	}
}

func TestTwoStalledPeersCanLeaveTogether(t *testing.T) {
	cfg := defaults()
	cfg.MaxWaiting = 1000
	p := connected(t, cfg, slowLink)
	for range 50 {
		p.send(&p.client, wire.Packet{Data: make([]byte, 2000)})
		p.send(&p.server, wire.Packet{Data: make([]byte, 2000)})
	}
	p.run(time.Second)
	p.client.DisconnectLater(1)
	p.server.DisconnectLater(2)
	p.until("both have ended", func() bool { return p.client.Ended() && p.server.Ended() })
	if err := errors.Join(p.client.Err(), p.server.Err()); errors.Is(err, ErrTimeout) {
		t.Error(err)
	}
}
