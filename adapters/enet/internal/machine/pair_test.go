package machine

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const ms = time.Millisecond

var (
	clientAddr = udpsock.Route{Remote: netip.MustParseAddrPort("192.0.2.1:1000")}
	serverAddr = udpsock.Route{Remote: netip.MustParseAddrPort("192.0.2.2:2000")}
	slowLink   = netsim.Config{Delay: 50 * ms}
)

func badLink(seed uint64) netsim.Config {
	return netsim.Config{Seed: seed, Loss: 0.1, Delay: 50 * ms, Jitter: 10 * ms, Reorder: 0.1, Duplicate: 0.05}
}

func defaults() Config {
	return Config{Channels: 4, MTU: 1392, IdleTimeout: 10 * time.Second, MaxPeers: 4, MaxPeersPerHost: 4, MaxPacket: 1 << 20, MaxWaiting: 1 << 20}
}

func discard(udpsock.Route, []byte) {}

// side is a host with the link that leaves it. It is flushed only when it asks
// to be, so that a missing deadline shows as a hang.
type side struct {
	*Peer
	host   *Host
	addr   udpsock.Route
	link   *netsim.Link
	emit   Emit
	wakeAt time.Duration
	// lose sees each datagram that leaves, and may drop it.
	lose func(*wire.Datagram) bool
}

// pair is a client and a server on virtual time.
type pair struct {
	t              testing.TB
	now            time.Duration
	client, server side
}

func (p *pair) clock() time.Time { return time.Unix(0, 0).Add(p.now) }

func newPair(t testing.TB, client, server Config, network netsim.Config) *pair {
	p := &pair{t: t, now: 60 * time.Second} // the 16-bit clock wraps soon
	setUp := func(s *side, cfg Config, addr udpsock.Route) {
		network.Seed = 2*network.Seed + 1
		link, err := netsim.NewLink(network)
		if err != nil {
			t.Fatal(err)
		}
		*s = side{host: NewHost(cfg, [32]byte{byte(network.Seed)}), addr: addr, link: link}
		s.emit = func(_ udpsock.Route, datagram []byte) {
			if len(datagram) > min(client.MTU, server.MTU) {
				t.Fatalf("a datagram of %d bytes", len(datagram))
			}
			var d wire.Datagram
			if s.lose == nil || d.Parse(datagram, cfg.Checksum) != nil || !s.lose(&d) {
				link.Send(p.clock(), datagram)
			}
		}
	}
	setUp(&p.client, client, clientAddr)
	setUp(&p.server, server, serverAddr)
	p.client.host.StopListening()
	p.client.Peer = p.client.host.Connect(serverAddr, p.now)
	return p
}

func connected(t testing.TB, cfg Config, network netsim.Config) *pair {
	t.Helper()
	p := newPair(t, cfg, cfg, network)
	p.connect()
	return p
}

func (p *pair) connect() {
	p.t.Helper()
	p.until("both ends are connected", func() bool { return p.server.Peer != nil && p.client.Channels() > 0 })
}

// step lets a millisecond pass.
func (p *pair) step() {
	p.now += ms
	for _, way := range [][2]*side{{&p.client, &p.server}, {&p.server, &p.client}} {
		from, to := way[0], way[1]
		for datagram, ok := from.link.Receive(p.clock()); ok; datagram, ok = from.link.Receive(p.clock()) {
			to.host.Handle(from.addr, datagram, p.now, to.emit)
		}
		if to.host.Dirty() || p.now >= to.wakeAt {
			to.wakeAt = to.host.Flush(p.now, to.emit)
		}
	}
	if p.server.Peer == nil {
		p.server.Peer = p.server.host.Accept()
	}
}

func (p *pair) run(d time.Duration) {
	for end := p.now + d; p.now < end; {
		p.step()
	}
}

// until returns how long it took.
func (p *pair) until(what string, done func() bool) time.Duration {
	p.t.Helper()
	start := p.now
	for ; !done(); p.step() {
		if p.now-start > 5*time.Minute {
			p.t.Fatalf("gave up waiting until %s; the client has %v and %+v", what, p.client.Err(), p.client.Stats())
		}
	}
	return p.now - start
}

// offer reports whether the packet was taken.
func (p *pair) offer(s *side, packet wire.Packet) bool {
	p.t.Helper()
	err := s.Send(packet)
	if err != nil && !errors.Is(err, transport.ErrBusy) {
		p.t.Fatal(err)
	}
	return err == nil
}

func (p *pair) send(s *side, packet wire.Packet) {
	p.t.Helper()
	p.until("there is room", func() bool { return p.offer(s, packet) })
}

func (p *pair) drain(s *side) (packets []wire.Packet) {
	for packet, ok := s.Receive(nil, p.now); ok; packet, ok = s.Receive(nil, p.now) {
		packets = append(packets, packet)
	}
	return packets
}

// inject hands the server commands as if the client had sent them.
func (p *pair) inject(commands ...wire.Command) {
	var k packer
	k.begin(&p.client.Peer.link, &PeerStats{}, 0, func(_ udpsock.Route, datagram []byte) {
		p.server.host.Handle(clientAddr, datagram, p.now, discard)
	})
	for i := range commands {
		k.add(&commands[i])
	}
	k.finish()
}

// payload returns size bytes that depend on number, and begin with it if they are four or more.
func payload(number, size int) []byte {
	data := binary.BigEndian.AppendUint32(make([]byte, 0, size+8), uint32(number))
	for random := rand.NewPCG(uint64(number), uint64(size)); len(data) < size; {
		data = binary.BigEndian.AppendUint64(data, random.Uint64())
	}
	return data[:size]
}

func numberOf(data []byte) int { return int(binary.BigEndian.Uint32(data)) }
