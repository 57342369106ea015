package bridge_test

import (
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/handover"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// deadPort returns an address of this test's at which connections are refused. A
// port that was merely closed could be given to another test meanwhile.
func deadPort(t *testing.T, network string) string {
	if network == "udp" {
		_, peer := udpEcho(t)
		return dial(t, network, peer.LocalAddr()).LocalAddr().String()
	}
	peer := testkit.Must(net.Listen("tcp", anyPort))
	serveStreams(t, peer, echo)
	return dial(t, network, peer.Addr()).LocalAddr().String()
}

func TestADeadGameIsNamedAtBothEnds(t *testing.T) {
	t.Parallel()
	for scheme, c := range map[string]struct {
		network        string
		connect        func(*testing.T, pair)
		server, client string
	}{
		"tcp": {"tcp", func(t *testing.T, p pair) { wantClosed(t, dial(t, "tcp", p.client.Addr())) }, "refused", "cannot reach the game"},
		"udp": {"udp", func(t *testing.T, p pair) { testkit.Must(dial(t, "udp", p.client.Addr()).Write([]byte("hi"))) }, "refused", "connection to the game broke"},
		"kcp": {"udp", func(t *testing.T, p pair) {
			testkit.Must(kcpGame{mtu: 1400}.dial(t, p.client.Addr(), 1).Write([]byte("hi")))
		}, "refused", "connection to the game broke"},
		"enet": {"udp", func(t *testing.T, p pair) {
			conn := testkit.Must(enet.Dial(deadline(t), p.addr(), enet.Config{}))
			defer conn.Close()
			_, err := conn.ReceivePacket(deadline(t), nil)
			disconnectData(t, err)
		}, "no ENet answer", "cannot reach the game"},
	} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			address := deadPort(t, c.network)
			p := startPair(t, scheme+"://"+address, pairOptions{})
			c.connect(t, p)
			p.server.log.await(t, "WARN", address, c.server)
			if line := p.client.log.await(t, c.client); strings.Contains(line, address) {
				t.Errorf("the player learns the game's own address: %s", line)
			}
		})
	}
}

func TestAGameThatDropsOnePlayerKeepsTheOthers(t *testing.T) {
	t.Parallel()
	game := tcpGame(t, func(conn net.Conn) {
		for buf := make([]byte, 5); ; _, _ = conn.Write(buf) {
			if _, err := io.ReadFull(conn, buf); err != nil || string(buf) == "crash" {
				_ = conn.(*net.TCPConn).SetLinger(0)
				return
			}
		}
	})
	p := startPair(t, game, pairOptions{})
	stays := player(t, p.client)
	goes := player(t, p.client)
	testkit.Must(goes.Write([]byte("crash")))
	wantClosed(t, goes)
	p.server.log.await(t, "WARN", "cause=game_lost")
	wantEcho(t, stays, []byte("still"))
}

func TestJunkOnTheListeningPortIsReportedAndDisturbsNobody(t *testing.T) {
	t.Parallel()
	for name, quic := range map[string]bool{"kcp2k": false, "quic": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, tcpGame(t, echo), pairOptions{quic: quic, server: []string{"--admin=" + anyPort}})
			conn := player(t, p.client)
			junk := dial(t, "udp", p.server.Addr())
			r := rand.New(rand.NewPCG(15, 16))
			for range 200 {
				testkit.Must(junk.Write(noise(r, r.IntN(1400))))
				wantEcho(t, conn, noise(r, 20))
			}
			p.server.log.await(t, "WARN", "ignored datagrams")
			admin := p.server.AdminAddr()
			if metric(t, admin, "tickdelta_bridge_ignored_datagrams_total") == 0 || metric(t, admin, "tickdelta_bridge_players") != 1 {
				t.Error("the metrics do not show junk and one player")
			}
		})
	}
}

func TestAStrangeFirstMessageIsRefusedAndCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--admin=" + anyPort}})
	conn := player(t, p.client)
	hellos := map[string]string{
		"GET /":                        "not a bridge's hello",
		`{"bridge":2}`:                 "version 2",
		`{"bridge":1,"game":"udp"}`:    `speaks "udp"`,
		`{"bridge":1,"resume":"A"}`:    "does not know the session",
		`{"bridge":1,"channels":1000}`: "not a bridge's hello",
	}
	const rounds = 8
	for range rounds {
		for hello, want := range hellos {
			channel := testkit.Must(kcp.Dial(deadline(t), p.server.Addr().String(), kcp.Config{}))
			_ = channel.Send(transport.Reliable, []byte(hello))
			if welcome := testkit.Must(link.Await[link.Welcome](deadline(t), channel)); welcome.Refused == "" || !strings.Contains(welcome.Reason, want) {
				t.Errorf("%s is answered with %+v, want a refusal with %q", hello, welcome, want)
			}
			channel.Close()
		}
	}
	counted := metric(t, p.server.AdminAddr(), `tickdelta_bridge_refused_total{cause="protocol"}`)
	if logged := len(p.server.log.lines("cause=protocol")); counted != 4*rounds || logged == 0 || logged >= 4*rounds {
		t.Errorf("%v refusals are counted, and %d logged", counted, logged)
	}
	wantEcho(t, conn, []byte("undisturbed"))
}

func TestTheGameSurvivesABreakInTheLink(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"kcp2k", "quic"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, tcpGame(t, echo), "--listen="+scheme+"://"+anyPort, "--max-players=1")
			nat := startTap(t, s.Addr())
			var flags []string
			if scheme == "quic" {
				flags = append(flags, s.pin(t))
			}
			c := startClient(t, "tcp", scheme+"://"+nat.addr().String(), flags...)
			conn := player(t, c)
			nat.forget()
			wantEcho(t, conn, noise(rand.New(rand.NewPCG(17, 18)), 50_000))
			joined := s.log.lines("player joined")
			moved := s.log.await(t, "re-attached")
			if len(joined) != 1 || field(moved, "upstream") != field(joined[0], "upstream") || field(moved, "player") == field(joined[0], "player") {
				t.Errorf("want one session that moves to a new address: %q, %q", joined, moved)
			}
		})
	}
}

func TestABreakBeyondTheWindowEndsTheGamesConnections(t *testing.T) {
	t.Parallel()
	upstreamEnded := make(chan struct{})
	game := tcpGame(t, func(conn net.Conn) {
		echo(conn)
		close(upstreamEnded)
	})
	p := startPair(t, game, pairOptions{both: []string{"--reattach-window=4s"}})
	conn := player(t, p.client)
	_ = p.network.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1})
	wantClosed(t, conn)
	conn.Close()
	<-upstreamEnded
	for _, log := range []*journal{p.server.log, p.client.log} {
		log.await(t, "WARN", "cause=link_lost", "nothing came from the other bridge for 4s")
	}
}

func TestAPlayerOfTheOldProcessOutlastsABreakAfterAHandover(t *testing.T) {
	t.Parallel()
	if !handover.Supported {
		t.Skip("handover needs Linux")
	}
	game, socket := tcpGame(t, echo), "--handover="+filepath.Join(t.TempDir(), "s")
	old := startServer(t, game, socket)
	path := startTap(t, old.Addr())
	conn := player(t, startClient(t, "tcp", "kcp2k://"+path.addr().String()))
	successor := startServer(t, game, socket, "--listen="+old.url)
	old.log.await(t, "handed over")

	// The client hears nothing on its channel, and its next dial reaches the successor.
	path.mute()
	successor.log.await(t, "cannot re-attach")
	path.muted.Store(nil)
	wantEcho(t, conn, []byte("still here"))
}

func TestAHandoverWaitsForAPlayerWhoIsJustJoining(t *testing.T) {
	t.Parallel()
	if !handover.Supported {
		t.Skip("handover needs Linux")
	}
	game, socket := tcpGame(t, echo), "--handover="+filepath.Join(t.TempDir(), "s")
	old := startServer(t, game, socket)
	joining := testkit.Own(t, testkit.Must(link.Dial(deadline(t), link.Config{Transport: link.KCP2K, Address: old.Addr().String()})))
	// The server accepts in order, so it knows the channel once it has answered a later one.
	testkit.NoError(t, startClient(t, "tcp", old.url).Probe(deadline(t)))
	startServer(t, game, socket, "--listen="+old.url)

	<-old.Retired()
	if len(old.log.lines("no hello came")) == 0 {
		t.Errorf("the server has retired while %v could still say hello", joining.RemoteAddr())
	}
}
