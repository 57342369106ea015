package bridge_test

import (
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// udpOverhead is the headers of IPv4 and UDP.
const udpOverhead = 28

// tap is a plain UDP relay that can lose its mappings, as a NAT does, and that measures what goes to the clients.
type tap struct {
	socket *net.UDPConn
	server net.Addr

	datagrams, bytes, largest atomic.Int64
	// muted, if set, is the client that gets nothing for now.
	muted atomic.Pointer[netip.AddrPort]

	mu sync.Mutex
	// upstream is nil for a client whose mapping is lost.
	upstream map[netip.AddrPort]net.Conn
	running  sync.WaitGroup
}

func startTap(tb testing.TB, server net.Addr) *tap {
	r := &tap{socket: testkit.Must(net.ListenPacket("udp", anyPort)).(*net.UDPConn), server: server, upstream: map[netip.AddrPort]net.Conn{}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.up()
	}()
	tb.Cleanup(func() {
		r.socket.Close()
		<-done
		r.forget()
		r.running.Wait()
	})
	return r
}

func (r *tap) addr() net.Addr { return r.socket.LocalAddr() }

func (r *tap) up() {
	buf := make([]byte, 64<<10)
	for {
		n, from, err := r.socket.ReadFromUDPAddrPort(buf)
		if err != nil {
			return
		}
		r.mu.Lock()
		upstream, known := r.upstream[from]
		if !known {
			upstream = testkit.Must(net.Dial("udp", r.server.String()))
			r.upstream[from] = upstream
			r.running.Go(func() { r.down(upstream, from) })
		}
		r.mu.Unlock()
		if upstream != nil {
			_, _ = upstream.Write(buf[:n])
		}
	}
}

func (r *tap) down(upstream net.Conn, to netip.AddrPort) {
	buf := make([]byte, 64<<10)
	for {
		n, err := upstream.Read(buf)
		if err != nil {
			return
		}
		if muted := r.muted.Load(); muted != nil && *muted == to {
			continue
		}
		r.datagrams.Add(1)
		r.bytes.Add(int64(n))
		r.largest.Store(max(r.largest.Load(), int64(n)))
		_, _ = r.socket.WriteToUDPAddrPort(buf[:n], to)
	}
}

// mute drops what goes to the only client so far. New ones get through.
func (r *tap) mute() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for client := range r.upstream {
		r.muted.Store(&client)
	}
}

// forget cuts off the present clients for good. New ones get through.
func (r *tap) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, upstream := range r.upstream {
		r.upstream[from] = nil
		if upstream != nil {
			upstream.Close()
		}
	}
}

// downstreamCost echoes datagrams through a pair. It returns the link's bytes towards the client, as
// counted on the wire, and the line in which the server reports them.
func downstreamCost(t *testing.T, count int, next func() []byte) (wire *tap, report string) {
	game, _ := udpEcho(t)
	s := startServer(t, game)
	wire = startTap(t, s.Addr())
	c := startClient(t, "udp", "kcp2k://"+wire.addr().String())
	conn := dial(t, "udp", c.Addr())
	for range count {
		wantEcho(t, conn, next())
	}
	s.Close()
	return wire, s.log.await(t, "player left")
}

func TestNoiseHasAFixedOverheadAndSlowChangeATrueSaving(t *testing.T) {
	t.Parallel()
	const count, size, linkMTU = 400, 1200, 1200
	r := rand.New(rand.NewPCG(11, 12))
	state := noise(r, size)
	// The overhead of docs/reference/bridge-costs.md, which has the acks of the echo's other direction, and a share of the handshake.
	const overhead, pingsPerSecond = 76 + 4, 200
	for _, c := range []struct {
		name        string
		next        func() []byte
		least, most int64
	}{
		{"noise", func() []byte { return noise(r, size) }, size, size + overhead},
		{"slow change", func() []byte { return drift(r, state) }, 0, size / 8},
	} {
		began := time.Now()
		wire, report := downstreamCost(t, count, c.next)
		each := (wire.bytes.Load() - pingsPerSecond*int64(time.Since(began).Seconds())) / count
		t.Logf("%s: %d bytes on the link for each datagram", c.name, each)
		if each < c.least || each > c.most || wire.largest.Load() > linkMTU {
			t.Errorf("%s: %d bytes for each, want %d to %d; the largest datagram has %d", c.name, each, c.least, c.most, wire.largest.Load())
		}
		reported := testkit.Must(strconv.ParseFloat(field(report, "sent.ratio"), 64))
		measured := float64(wire.bytes.Load()+udpOverhead*wire.datagrams.Load()) / (count * (size + udpOverhead))
		if math.Abs(reported-measured) > 0.005 {
			t.Errorf("%s: the log says %v, and the wire %v", c.name, reported, measured)
		}
	}
}

func TestEitherEndCanTurnCompressionOff(t *testing.T) {
	t.Parallel()
	const count, size = 50, 500
	game, _ := udpEcho(t)
	off := []string{"--no-compression"}
	for end, flags := range map[string][2][]string{"server": {off, nil}, "client": {nil, off}} {
		s := startServer(t, game, flags[0]...)
		conn := dial(t, "udp", startClient(t, "udp", s.url, flags[1]...).Addr())
		for range count {
			wantEcho(t, conn, make([]byte, size))
		}
		s.Close()
		for _, key := range []string{"sent.link_bytes", "received.link_bytes"} {
			if n := testkit.Must(strconv.Atoi(field(s.log.await(t, "player left"), key))); n < count*size {
				t.Errorf("off at the %s: %s is %d for %d", end, key, n, count*size)
			}
		}
	}
}

func TestDatagramsOfEverySizePassAndPlayersStayApart(t *testing.T) {
	t.Parallel()
	game, _ := udpEcho(t)
	for _, quic := range []bool{false, true} {
		p := startPair(t, game, pairOptions{quic: quic})
		players := []net.Conn{dial(t, "udp", p.client.Addr()), dial(t, "udp", p.client.Addr())}
		r := rand.New(rand.NewPCG(13, 14))
		for _, size := range []int{0, 1, 1194, 1472, 9000} {
			for _, conn := range players {
				wantEcho(t, conn, noise(r, size))
			}
		}
		if joined := p.server.log.lines("player joined"); len(joined) != 2 || field(joined[0], "upstream") == field(joined[1], "upstream") {
			t.Errorf("the players do not have an upstream port each: %q", joined)
		}
	}
}

func TestAnIdlePlayerLeavesAndMayComeBack(t *testing.T) {
	t.Parallel()
	game, _ := udpEcho(t)
	p := startPair(t, game, pairOptions{server: []string{"--idle-timeout=1s"}})
	conn := dial(t, "udp", p.client.Addr())
	testkit.Must(conn.Write([]byte("first")))
	p.client.log.await(t, "player left", "sent nothing either way for 1s")
	testkit.Eventually(t, "a second session", func() bool {
		testkit.Must(conn.Write([]byte("again")))
		return len(p.server.log.lines("player joined")) > 1
	})
	testkit.Eventually(t, "its echo", func() bool {
		buf := make([]byte, 16)
		testkit.Must(conn.Write([]byte("again")))
		_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		n, _ := conn.Read(buf)
		return string(buf[:n]) == "again"
	})
}

func TestABurstOfDatagramsCrossesAQUICLinkWhole(t *testing.T) {
	t.Parallel()
	// More than QUIC's queues hold, and less than a socket's buffer.
	const burst, size = 70, 1000
	game := testkit.Own(t, testkit.Must(net.ListenPacket("udp", anyPort)))
	testkit.NoError(t, game.SetDeadline(time.Now().Add(patience)))
	p := startPair(t, "udp://"+game.LocalAddr().String(), pairOptions{
		quic: true, network: netsim.Config{Delay: 50 * time.Millisecond}, server: []string{"--query-timeout=0s"},
	})
	conn := dial(t, "udp", p.client.Addr())
	testkit.Must(conn.Write([]byte("the map, please")))
	buf := make([]byte, 2*size)
	_, upstream, err := game.ReadFrom(buf)
	testkit.NoError(t, err)
	for i := range burst {
		testkit.Must(game.WriteTo(testkit.Noise(uint64(i), size), upstream))
	}
	for i := range burst {
		if _, err := conn.Read(buf); err != nil {
			t.Fatalf("%d of %d datagrams came: %v", i, burst, err)
		}
	}
}
