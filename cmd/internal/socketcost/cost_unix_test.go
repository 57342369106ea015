//go:build unix

package socketcost

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	bare   = "bare"
	period = 50 * time.Millisecond
	// ackSize is that of a deltamw ack.
	ackSize = 9
	// The clients run in a child process, so that their time is not the server's.
	clientsCommand = "run-clients"
)

var config = deltamw.Config{Codecs: []codec.Codec{vcdiff.New()}}

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == clientsCommand {
		for range testkit.Must(strconv.Atoi(os.Args[4])) {
			go runClient(os.Args[2], os.Args[3])
		}
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	m.Run()
}

func runClient(adapter, address string) {
	ctx := context.Background()
	var channel transport.Channel
	switch adapter {
	case bare:
		conn, buf := testkit.Must(net.Dial("udp", address)), make([]byte, 1500)
		for err := error(nil); err == nil; _, err = conn.Read(buf) {
			_, _ = conn.Write(buf[:ackSize])
		}
		return
	case "udp":
		channel = testkit.Must(udp.Dial(ctx, address))
	default:
		channel = testkit.Must(kcp.Dial(ctx, address, kcp.Config{}))
	}
	conn := testkit.Must(deltamw.Wrap(channel, config))
	for conn.Err() == nil {
		_, _ = conn.Receive(ctx)
	}
}

func startClients(tb testing.TB, adapter string, address net.Addr, clients int) {
	cmd := exec.Command(os.Args[0], clientsCommand, adapter, address.String(), strconv.Itoa(clients))
	cmd.Stderr = os.Stderr
	input := testkit.Must(cmd.StdinPipe())
	testkit.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
}

// server has all its clients.
type server struct {
	tick func(number int)
	// datagrams returns how many have gone to the clients so far, and come from them.
	datagrams func() (sent, received uint64)
}

// states is a match that is recorded first, so that its time is not the server's.
var states = sync.OnceValue(func() (states [][]byte) {
	world := demoworld.New(1, 4)
	for range 1000 {
		world.Step()
		states = append(states, world.AppendSnapshot(nil))
	}
	return states
})

func state(tick int) []byte { return states()[tick%len(states())] }

func serveRoom(tb testing.TB, adapter string, clients int) server {
	var listener transport.Listener
	if adapter == "udp" {
		listener = testkit.Must(udp.Listen("127.0.0.1:0", udp.Config{MaxPeersPerHost: clients}))
	} else {
		listener = testkit.Must(kcp.Listen("127.0.0.1:0", kcp.Config{MaxPeersPerHost: clients}))
	}
	startClients(tb, adapter, listener.Addr(), clients)
	var room deltamw.Room
	testkit.NoError(tb, room.Publish(0, 0, state(0)))
	conns := make([]*deltamw.Conn, clients)
	for i := range conns {
		conns[i] = testkit.Own(tb, testkit.Must(deltamw.Wrap(testkit.Must(listener.Accept(testkit.Context(tb))), config)))
		testkit.NoError(tb, room.Join(conns[i]))
	}
	testkit.Own(tb, listener)
	for _, conn := range conns {
		testkit.NoError(tb, conn.Flush(testkit.Context(tb)))
	}
	return server{
		tick: func(number int) { testkit.NoError(tb, room.Publish(0, uint32(number), state(number))) },
		datagrams: func() (sent, received uint64) {
			for _, conn := range conns {
				stats := conn.Stats()
				sent += stats.SentPackets
				received += stats.ReceivedPackets
			}
			return sent, received
		},
	}
}

// serveBare sends each client the tick's delta and reads its answer, with package net alone.
func serveBare(tb testing.TB, clients int) server {
	socket := testkit.Own(tb, testkit.Must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})))
	testkit.NoError(tb, socket.SetReadBuffer(4<<20), socket.SetReadDeadline(time.Now().Add(testkit.Patience)))
	startClients(tb, bare, socket.LocalAddr(), clients)
	buf := make([]byte, 1500)
	peers := make([]netip.AddrPort, clients)
	for i := range peers {
		_, from, err := socket.ReadFromUDPAddrPort(buf)
		testkit.NoError(tb, err)
		peers[i] = from
	}
	var sent, received atomic.Uint64
	go func() {
		for _, err := socket.Read(buf); err == nil; _, err = socket.Read(buf) {
			received.Add(1)
		}
	}()
	tick := func(number int) {
		delta := vcdiff.Encode(nil, state(number-1), state(number))
		for _, peer := range peers {
			testkit.Must(socket.WriteToUDPAddrPort(delta, peer))
		}
		sent.Add(uint64(clients))
	}
	return server{tick, func() (uint64, uint64) { return sent.Load(), received.Load() }}
}

func serve(tb testing.TB, adapter string, clients int) server {
	if adapter == bare {
		return serveBare(tb, clients)
	}
	return serveRoom(tb, adapter, clients)
}

// usage returns the CPU time of this process, and how often it has gone to sleep.
func usage() (cpu time.Duration, sleeps float64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for other arguments
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), float64(u.Nvcsw)
}

func TestEveryClientAnswersEachKindOfServer(t *testing.T) {
	const clients = 20
	for _, adapter := range []string{bare, "udp", "kcp2k"} {
		s := serve(t, adapter, clients)
		_, before := s.datagrams()
		s.tick(1)
		testkit.Eventually(t, "the acks", func() bool {
			_, received := s.datagrams()
			return received >= before+clients
		})
	}
}

// BenchmarkServer runs b.N ticks at 20 Hz. An idle server publishes nothing in them.
func BenchmarkServer(b *testing.B) {
	const clients = 1000
	for _, c := range []struct {
		adapter string
		idle    bool
	}{{bare, false}, {"udp", false}, {"kcp2k", false}, {"udp", true}, {"kcp2k", true}} {
		b.Run(fmt.Sprintf("%s/idle=%v", c.adapter, c.idle), func(b *testing.B) {
			s := serve(b, c.adapter, clients)
			sentBefore, receivedBefore := s.datagrams()
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			cpuBefore, sleepsBefore := usage()
			b.ResetTimer()
			for number := range b.N {
				if !c.idle {
					s.tick(number + 1)
				}
				<-ticker.C
			}
			b.StopTimer()
			cpu, sleeps := usage()
			sent, received := s.datagrams()
			if !c.idle {
				// A server that is short of CPU skips snapshots, which must not pass for speed.
				b.ReportMetric(float64((cpu-cpuBefore).Microseconds())/float64(sent-sentBefore), "µs/snapshot")
				b.ReportMetric(100*float64(sent-sentBefore)/float64(clients*b.N), "%sent")
				b.ReportMetric(float64(received-receivedBefore)/float64(sent-sentBefore), "acks/snapshot")
			}
			b.ReportMetric(100*(cpu-cpuBefore).Seconds()/b.Elapsed().Seconds(), "%core")
			b.ReportMetric((sleeps-sleepsBefore)/b.Elapsed().Seconds(), "wakes/s")
		})
	}
}
