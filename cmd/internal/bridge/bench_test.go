package bridge_test

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func enetEcho(b *testing.B) (url string) {
	listener := testkit.Must(enet.Listen(anyPort, enet.Config{}))
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(b.Context()); err == nil; conn, err = listener.Accept(b.Context()) {
			running.Go(func() {
				for message, lane, err := conn.Receive(b.Context(), nil); err == nil; message, lane, err = conn.Receive(b.Context(), message[:0]) {
					_ = conn.Send(lane, message)
				}
			})
		}
	})
	b.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return "enet://" + listener.Addr().String()
}

// echoer connects to an echoing game at addr, and returns a function that makes one round trip.
func echoer(b *testing.B, scheme string, addr net.Addr) func([]byte) {
	if scheme != "enet" {
		conn := dial(b, scheme, addr)
		_ = conn.SetDeadline(time.Time{})
		return func(message []byte) { wantEcho(b, conn, message) }
	}
	conn := testkit.Must(enet.Dial(b.Context(), addr.String(), enet.Config{}))
	b.Cleanup(func() { conn.DisconnectNow(0) })
	return func(message []byte) {
		if err := conn.Send(transport.Unreliable, message); err != nil {
			b.Fatal(err)
		}
		if _, _, err := conn.Receive(b.Context(), nil); err != nil {
			b.Fatal(err)
		}
	}
}

func plainRelay(b *testing.B, scheme, to string) net.Addr {
	if scheme != "tcp" {
		return startTap(b, testkit.Must(net.ResolveUDPAddr("udp", to))).addr()
	}
	relay := testkit.Must(netsim.NewTCPRelay(to, 0))
	b.Cleanup(func() { relay.Close() })
	return relay.Addr()
}

// BenchmarkAddedLatency times the round trip of a changing state of 1,000 bytes
// through a pair and through two plain relays, by turns. So the state crosses the pair twice.
func BenchmarkAddedLatency(b *testing.B) {
	for _, route := range []string{"udp/kcp2k", "enet/kcp2k", "tcp/kcp2k", "udp/quic"} {
		b.Run(route, func(b *testing.B) {
			scheme, link, _ := strings.Cut(route, "/")
			var game string
			switch scheme {
			case "udp":
				game, _ = udpEcho(b)
			case "tcp":
				game = tcpGame(b, echo)
			default:
				game = enetEcho(b)
			}
			s := startServer(b, game, "--listen="+link+"://"+anyPort)
			var flags []string
			if link == "quic" {
				flags = append(flags, s.pin(b))
			}
			relays := plainRelay(b, scheme, plainRelay(b, scheme, strings.TrimPrefix(game, scheme+"://")).String())
			paths := [2]func([]byte){echoer(b, scheme, relays), echoer(b, scheme, startClient(b, scheme, s.url, flags...).Addr())}
			r := rand.New(rand.NewPCG(1, 1))
			state := noise(r, 1000)
			var times [2][]time.Duration
			for _, path := range paths {
				path(state)
			}
			for b.Loop() {
				drift(r, state)
				for i, path := range paths {
					// A game's ticks find every goroutine asleep.
					time.Sleep(2 * time.Millisecond)
					start := time.Now()
					path(state)
					times[i] = append(times[i], time.Since(start))
				}
			}
			quantile := func(path, percent int) float64 {
				slices.Sort(times[path])
				return float64(times[path][len(times[path])*percent/100].Microseconds())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(quantile(0, 99), "relays-p99-µs")
			b.ReportMetric(quantile(1, 50)-quantile(0, 50), "added-p50-µs")
			b.ReportMetric(quantile(1, 99)-quantile(0, 99), "added-p99-µs")
		})
	}
}

var soak = flag.Duration("soak", 0, "how long TestSoak runs; it is skipped without this")

func liveHeap() float64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / (1 << 20)
}

// soakState is a player's state at a tick: 1,000 bytes, of which a tenth of the words move.
func soakState(dst []byte, player, tick uint32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, tick)
	for word := uint32(1); word < 250; word++ {
		value := (player + word) * 2654435761
		if word%10 == 0 {
			value += tick * word
		}
		dst = binary.LittleEndian.AppendUint32(dst, value)
	}
	return dst
}

// TestSoak has 200 players send an input at 30 Hz, each of which the game answers with a state.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("run it with -soak 10m")
	}
	const players, hertz, samples = 200, 30, 20
	game := testkit.Must(net.ListenPacket("udp", anyPort)).(*net.UDPConn)
	_ = game.SetReadBuffer(4 << 20)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	defer game.Close()
	running.Go(func() {
		var input [8]byte
		var state []byte
		for _, from, err := game.ReadFromUDPAddrPort(input[:]); err == nil; _, from, err = game.ReadFromUDPAddrPort(input[:]) {
			state = soakState(state[:0], binary.LittleEndian.Uint32(input[:]), binary.LittleEndian.Uint32(input[4:]))
			_, _ = game.WriteToUDPAddrPort(state, from)
		}
	})
	s := startServer(t, "udp://"+game.LocalAddr().String())
	c := startClient(t, "udp", s.url)

	var sent, received, wrong atomic.Int64
	for player := range uint32(players) {
		conn := dial(t, "udp", c.Addr())
		_ = conn.SetDeadline(time.Time{})
		running.Go(func() {
			ticker := time.NewTicker(time.Second / hertz)
			defer ticker.Stop()
			for tick := uint32(0); t.Context().Err() == nil; tick++ {
				<-ticker.C
				_, _ = conn.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, player), tick))
				sent.Add(1)
			}
		})
		running.Go(func() {
			got, want := make([]byte, 2048), []byte(nil)
			for n, err := conn.Read(got); err == nil; n, err = conn.Read(got) {
				want = soakState(want[:0], player, binary.LittleEndian.Uint32(got))
				if !slices.Equal(got[:n], want) {
					wrong.Add(1)
				}
				received.Add(1)
			}
		})
		time.Sleep(time.Second / players)
	}

	var heap []float64
	began, before := time.Now(), received.Load()
	for i := range samples {
		// A collection is slow on a busy machine, and must not lengthen the run.
		time.Sleep(time.Until(began.Add(time.Duration(i+1) * *soak / samples)))
		heap = append(heap, liveHeap())
		t.Logf("%v: %.0f MiB", time.Since(began).Round(time.Second), heap[i])
	}
	rate := float64(received.Load()-before) / players / time.Since(began).Seconds()
	t.Logf("%.1f states a second for each player, %d of %d answered; live heap of both ends in MiB: %.0f", rate, received.Load(), sent.Load(), heap)
	if left := slices.Concat(s.log.lines("player left"), c.log.lines("player left")); wrong.Load() > 0 || len(left) > 0 || rate < 0.95*hertz {
		t.Errorf("%d states were wrong, %d sessions ended, and the rate was %.1f", wrong.Load(), len(left), rate)
	}
	// A late ack holds baselines for a moment, so it is the floor that must not rise.
	early, late := slices.Min(heap[1:samples/3]), slices.Min(heap[2*samples/3:])
	if late > 1.1*early {
		t.Errorf("the heap grew from %.0f to %.0f MiB", early, late)
	}
}
