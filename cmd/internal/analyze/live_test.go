package analyze_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	anyPort = "127.0.0.1:0"
	// patience is a deadline that only a failure reaches, however busy the machine.
	patience = time.Minute
	// liveRTT leaves most of a tick for a late ack to come before it changes a baseline.
	liveRTT = tick / 10
)

// liveGame is a game that really runs.
type liveGame struct {
	// record plays it without a bridge, and returns a capture of that.
	record func(t *testing.T) []capture.Packet
	// play starts its server, and plays through what via puts in front of that.
	play func(t *testing.T, via func(server string) string)
	// flags must be in the server's command.
	flags string
	rule  bool
}

// Each game is captured and analysed, and then played again through the two commands of the report, which must
// save. How much they save depends on the machine's load, so package bridge tests the prediction itself, on virtual time.
func TestGamesPlayThroughThePrintedCommands(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector slows a game until its capture shows no steady tick")
	}
	t.Parallel()
	lines := match(50)
	large := prefixed(edit(lines, func(_ int, l *line) {
		if !l.up {
			l.data = slices.Concat(l.data, noise(1, 3000))
		}
	}))
	made := func(packets []capture.Packet) func(*testing.T) []capture.Packet {
		return func(*testing.T) []capture.Packet { return packets }
	}
	var all sync.WaitGroup
	for name, game := range map[string]liveGame{
		"godot":         {record: tapped(playGodot), play: playGodot, flags: "enet://"},
		"udp":           {record: tapped(playUDP(lines)), play: playUDP(lines), flags: "udp://"},
		"tcp with rule": {record: made(overTCP(gameServer, player(1), large, 1460)), play: playTCP(large), flags: "--length-width 4", rule: true},
		"kcp": {
			record: tapped(playKCP(large)), play: playKCP(large),
			flags: "--kcp-cipher none --kcp-data-shards 5 --kcp-parity-shards 2 --length-width 4",
		},
	} {
		// They mostly wait, so all run at once, whatever -parallel says.
		all.Go(func() { t.Run(name, game.check) })
	}
	all.Wait()
}

func (g liveGame) check(t *testing.T) {
	a := analyzeFile(t, form{}.Save(g.record(t)), analyze.Options{RTT: liveRTT})
	plan, server := learned, a.ServerCommand
	if !strings.Contains(server, g.flags) || g.rule && len(a.Offers) == 0 {
		t.Fatalf("want %q, and a rule: %v\n%s", g.flags, g.rule, text(t, a))
	}
	if g.rule {
		plan = analyze.PlanSnapshots
		server += " --snapshots " + a.Offers[0].Rule
	}
	link := g.measure(t, server, a.ClientCommand)
	carried := int64(link.Down.SentBytes + capture.UDPOverhead*link.Down.Sent)
	direct := a.Modes[0].Down.Bytes
	if carried == 0 || carried >= direct {
		t.Errorf("the link carried %d bytes to the players, where direct play takes %d and %d were predicted", carried, direct, a.Down.Total.With[plan].Bytes)
	}
}

// parse reads a command of the report as the bridge does, with its two addresses replaced.
func parse[T any](command, first, second string) *T {
	args := strings.Fields(command)[2:]
	for at, address := range map[int]string{1: first, 3: second} {
		scheme, _, _ := strings.Cut(args[at], "://")
		args[at] = scheme + "://" + address
	}
	flags := new(T)
	testkit.Must(kong.Must(flags).Parse(args))
	return flags
}

func (g liveGame) measure(t *testing.T, serverCommand, clientCommand string) netsim.RelayStats {
	var link *netsim.UDPRelay
	var stops []func()
	stop := sync.OnceFunc(func() {
		for _, each := range slices.Backward(stops) {
			each()
		}
	})
	defer stop()
	g.play(t, func(game string) string {
		quiet := slog.New(slog.DiscardHandler)
		server := testkit.Must(bridge.NewServer(testkit.Must(parse[settings.Server](serverCommand, anyPort, game).Resolve()), quiet))
		link = testkit.Must(netsim.NewUDPRelay(server.Addr().String(), netsim.Config{Delay: liveRTT / 2}))
		client := testkit.Must(bridge.NewClient(testkit.Must(parse[settings.Client](clientCommand, anyPort, link.Addr().String()).Resolve()), quiet))
		stops = append(stops, func() { link.Close() }, server.Close, client.Close)
		return client.Addr().String()
	})
	stop()
	return link.Stats()
}

// tapped records a game through a UDP relay.
func tapped(play func(*testing.T, func(string) string)) func(*testing.T) []capture.Packet {
	return func(t *testing.T) (packets []capture.Packet) {
		front := testkit.Must(net.ListenPacket("udp", anyPort)).(*net.UDPConn)
		var mu sync.Mutex
		var relays sync.WaitGroup
		start := time.Now()
		note := func(src, dst netip.AddrPort, b []byte) {
			mu.Lock()
			defer mu.Unlock()
			packets = append(packets, datagram(time.Since(start), src, dst, bytes.Clone(b)))
		}
		down := func(back net.Conn, client netip.AddrPort) {
			b := make([]byte, 1<<16)
			for n, err := back.Read(b); err == nil; n, err = back.Read(b) {
				note(gameServer, client, b[:n])
				_, _ = front.WriteToUDPAddrPort(b[:n], client)
			}
		}
		up := func(server string) {
			backs, b := map[netip.AddrPort]net.Conn{}, make([]byte, 1<<16)
			for n, client, err := front.ReadFromUDPAddrPort(b); err == nil; n, client, err = front.ReadFromUDPAddrPort(b) {
				if backs[client] == nil {
					back, client := testkit.Must(net.Dial("udp", server)), client
					defer back.Close()
					backs[client] = back
					relays.Go(func() { down(back, client) })
				}
				note(client, gameServer, b[:n])
				_, _ = backs[client].Write(b[:n])
			}
		}
		defer front.Close()
		play(t, func(server string) string {
			relays.Go(func() { up(server) })
			return front.LocalAddr().String()
		})
		front.Close()
		relays.Wait()
		return packets
	}
}

func playGodot(t *testing.T, via func(string) string) {
	script := testenv.Data(t, "games", "godot-arena.sh")
	testenv.Program(t, "godot3-server")
	reserved := testkit.Must(net.ListenPacket("udp", anyPort))
	server := reserved.LocalAddr().String()
	front := via(server)
	reserved.Close()
	port := func(address string) string { return fmt.Sprint(netip.MustParseAddrPort(address).Port()) }
	out, err := exec.CommandContext(t.Context(), "bash", script, "-n", "1", "-d", "3", "-s", port(server), "-c", port(front)).CombinedOutput()
	// A starved Godot sends fewer states than the script counts on. Those that come are still checked.
	if err != nil && !bytes.Contains(out, []byte("a client got only")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

// perform sends one side's lines on time, and reads up to the other side's last, which no rule skips.
func perform(t *testing.T, conn net.Conn, lines []line, up bool) {
	_ = conn.SetDeadline(time.Now().Add(patience))
	var last []byte
	var writing sync.WaitGroup
	defer writing.Wait()
	for _, l := range lines {
		if l.up != up {
			last = l.data
		}
	}
	writing.Go(func() {
		start := time.Now()
		for _, l := range lines {
			if l.up == up {
				time.Sleep(l.at - time.Since(start))
				_, _ = conn.Write(l.data)
			}
		}
	})
	for got, b := []byte(nil), make([]byte, 1<<16); !bytes.HasSuffix(got, last); {
		n, err := conn.Read(b)
		got = append(got, b[:n]...)
		if err != nil {
			t.Errorf("after %d bytes: %v", len(got), err)
			return
		}
	}
}

// performBoth plays a match. The client speaks first.
func performBoth(t *testing.T, lines []line, accept func() net.Conn, client net.Conn) {
	defer client.Close()
	var sides sync.WaitGroup
	sides.Go(func() { perform(t, client, lines, true) })
	server := accept()
	defer server.Close()
	perform(t, server, lines, false)
	sides.Wait()
}

// replier is the server's socket of a UDP game with one player.
type replier struct {
	*net.UDPConn
	client net.Addr
}

func (r replier) Write(b []byte) (int, error) { return r.WriteTo(b, r.client) }

func playUDP(lines []line) func(*testing.T, func(string) string) {
	return func(t *testing.T, via func(string) string) {
		socket := testkit.Must(net.ListenPacket("udp", anyPort)).(*net.UDPConn)
		client := testkit.Must(net.Dial("udp", via(socket.LocalAddr().String())))
		testkit.Must(client.Write([]byte("hello")))
		_ = socket.SetDeadline(time.Now().Add(patience))
		_, from, err := socket.ReadFrom(make([]byte, 16))
		performBoth(t, lines, func() net.Conn { return replier{socket, testkit.Must(from, err)} }, client)
	}
}

func playTCP(lines []line) func(*testing.T, func(string) string) {
	return func(t *testing.T, via func(string) string) {
		listener := testkit.Must(net.Listen("tcp", anyPort))
		defer listener.Close()
		performBoth(t, lines, func() net.Conn { return testkit.Must(listener.Accept()) }, testkit.Must(net.Dial("tcp", via(listener.Addr().String()))))
	}
}

func playKCP(lines []line) func(*testing.T, func(string) string) {
	return func(t *testing.T, via func(string) string) {
		if math.MaxInt == math.MaxInt32 {
			t.Skip("kcp-go's FEC does not run on 32-bit systems")
		}
		tune := func(session *kcpgo.UDPSession) net.Conn {
			session.SetNoDelay(1, 10, 2, 1)
			return session
		}
		listener := testkit.Must(kcpgo.ListenWithOptions(anyPort, testkit.Must(kcpgo.NewNoneBlockCrypt(nil)), 5, 2))
		defer listener.Close()
		socket := testkit.Must(net.ListenPacket("udp", anyPort))
		defer socket.Close()
		client := testkit.Must(kcpgo.NewConn(via(listener.Addr().String()), testkit.Must(kcpgo.NewNoneBlockCrypt(nil)), 5, 2, socket))
		performBoth(t, lines, func() net.Conn { return tune(testkit.Must(listener.AcceptKCP())) }, tune(client))
	}
}
