package bridge_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestOnePairCarriesSeveralPortsAndBothTransports(t *testing.T) {
	t.Parallel()
	named := func(name string) string {
		return tcpGame(t, func(conn net.Conn) { _, _ = conn.Write([]byte(name)) })
	}
	datagrams, _ := udpEcho(t)
	s := startServer(t, named("lobby")+","+datagrams+","+named("chat"))
	c := startClient(t, "udp", s.url, "--listen=udp://"+anyPort+",tcp://"+anyPort+",tcp://"+anyPort)
	testkit.NoError(t, c.Probe(deadline(t)))
	wantEcho(t, dial(t, "udp", c.Addrs()[0]), []byte("input"))
	for i, want := range []string{"lobby", "chat"} {
		if got, _ := bufio.NewReader(dial(t, "tcp", c.Addrs()[1+i])).ReadString(0); got != want {
			t.Errorf("the client's TCP port %d leads to %q, want %q", i, got, want)
		}
	}
	if err := startClient(t, "udp", s.url, "--listen=udp://"+anyPort+",udp://"+anyPort).Probe(deadline(t)); err == nil || !strings.Contains(err.Error(), "more udp ports") {
		t.Errorf("a port that the server lacks: %v", err)
	}
}

func TestAProbeNeverReachesTheGame(t *testing.T) {
	t.Parallel()
	url, connections := countingEcho(t)
	c := startPair(t, url, pairOptions{}).client
	testkit.NoError(t, c.Probe(deadline(t)))
	player(t, c)
	if connections.Load() != 1 {
		t.Errorf("%d connections reached the game", connections.Load())
	}
}

func TestAQueryIsNoPlayerButMayBecomeOne(t *testing.T) {
	t.Parallel()
	url, _ := udpEcho(t)
	p := startPair(t, url, pairOptions{server: []string{"--query-timeout=1s"}})
	conn := dial(t, "udp", p.client.Addr())
	wantEcho(t, conn, []byte("status?"))
	p.client.log.await(t, "player left", "cause=query")
	first := p.server.log.await(t, "player left", "cause=query")
	wantEcho(t, conn, []byte("join"))
	testkit.Eventually(t, "a second session", func() bool { return len(p.server.log.lines("player joined")) == 2 })
	if second := p.server.log.lines("player joined")[1]; field(second, "upstream") != field(first, "upstream") {
		t.Errorf("the game sees the same socket at two addresses:\n%s%s", first, second)
	}
}

func TestEachPlayersAddressHasAStandInOfItsOwn(t *testing.T) {
	t.Parallel()
	if !game.HasStandIns {
		t.Skip("this system has only 127.0.0.1")
	}
	_, socket := udpEcho(t)
	streams := strings.TrimPrefix(tcpGame(t, echo), "tcp://")
	seen := map[netip.Addr]bool{}
	for _, from := range []string{"192.0.2.1:5", "192.0.2.2:5", "[2001:db8::1]:5"} {
		var sources []netip.Addr
		for _, cfg := range []game.Config{
			{Game: "udp", Address: socket.LocalAddr().String()},
			{Game: "kcp", Address: socket.LocalAddr().String(), KCP: game.KCPConfig{Cipher: game.CipherOff, MTU: 1400}},
			{Game: "tcp", Address: streams},
		} {
			cfg.Source = game.Loopback
			conn := testkit.Must(game.Dial(deadline(t), cfg, game.Opening{Player: netip.MustParseAddrPort(from)}))
			sources = append(sources, game.AddrPort(conn.LocalAddr()).Addr())
			conn.Close(0)
		}
		if first := sources[0]; seen[first] || first != sources[1] || first != sources[2] || netip.MustParsePrefix("127.0.0.0/16").Contains(first) {
			t.Errorf("%s reaches the game from %v", from, sources)
		}
		seen[sources[0]] = true
	}
}

func TestThePROXYProtocolNamesThePlayer(t *testing.T) {
	t.Parallel()
	t.Run("version 1 on TCP", func(t *testing.T) {
		url := tcpGame(t, echo)
		p := startPair(t, url, pairOptions{server: []string{"--player-address=proxy-v1"}})
		got, _ := bufio.NewReader(dial(t, "tcp", p.client.Addr())).ReadString('\n')
		from := netip.MustParseAddrPort(field(p.server.log.await(t, "player joined"), "player"))
		if want := fmt.Sprintf("PROXY TCP4 127.0.0.1 127.0.0.1 %d %s\r\n", from.Port(), url[strings.LastIndex(url, ":")+1:]); got != want {
			t.Errorf("the game read %q, want %q", got, want)
		}
	})
	t.Run("version 2 on UDP", func(t *testing.T) {
		url, socket := udpEcho(t)
		p := startPair(t, url, pairOptions{server: []string{"--player-address=proxy-v2"}})
		conn := dial(t, "udp", p.client.Addr())
		testkit.Must(conn.Write([]byte("input")))
		got := make([]byte, 100)
		got = got[:testkit.Must(conn.Read(got))]
		from := netip.MustParseAddrPort(field(p.server.log.await(t, "player joined"), "player"))
		want := []byte("\r\n\r\n\x00\r\nQUIT\n\x21\x12\x00\x0c\x7f\x00\x00\x01\x7f\x00\x00\x01")
		want = binary.BigEndian.AppendUint16(want, from.Port())
		want = binary.BigEndian.AppendUint16(want, game.AddrPort(socket.LocalAddr()).Port())
		if string(got) != string(want)+"input" {
			t.Errorf("the game read %q, want %q and the datagram", got, want)
		}
	})
}

func TestAReloadGivesNewPlayersTheNewGameAndCap(t *testing.T) {
	t.Parallel()
	p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--max-players=1"}})
	early := player(t, p.client)
	moved, connections := countingEcho(t)
	testkit.NoError(t, p.server.Reload(serverConfig(moved, "--max-players=2", "--admin="+anyPort)))
	player(t, p.client)
	wantEcho(t, early, []byte("undisturbed"))
	if connections.Load() != 1 {
		t.Errorf("%d connections reached the new game", connections.Load())
	}
	p.server.log.await(t, "WARN", "take a restart", "admin")
}

func TestPlayersWhoShareTooLittleMemoryLoseNothing(t *testing.T) {
	const players, limit = 12, 8 << 20
	p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--max-memory=8MiB", "--admin=" + anyPort}})
	var conns []net.Conn
	for range players {
		conns = append(conns, player(t, p.client))
	}
	for i, conn := range conns {
		wantEcho(t, conn, testkit.Noise(uint64(i), 100_000))
	}
	if used := metric(t, p.server.AdminAddr(), "tickdelta_bridge_memory_bytes"); used == 0 || used > limit+1<<20 {
		t.Errorf("the sessions hold %v bytes", used)
	}
	for _, conn := range conns {
		conn.Close()
	}
	testkit.Eventually(t, "an empty pool", func() bool { return metric(t, p.server.AdminAddr(), "tickdelta_bridge_memory_bytes") == 0 })
}

func TestASlowFirstAnswerStillArrives(t *testing.T) {
	t.Parallel()
	socket := testkit.Own(t, testkit.Must(net.ListenPacket("udp", anyPort)))
	p := startPair(t, "udp://"+socket.LocalAddr().String(), pairOptions{server: []string{"--query-timeout=2s"}})
	conn := dial(t, "udp", p.client.Addr())
	testkit.Must(conn.Write([]byte("join")))
	_, from, err := socket.ReadFrom(make([]byte, 16))
	time.Sleep(3500 * time.Millisecond)
	testkit.Must(socket.WriteTo([]byte("loaded"), testkit.Must(from, err)))
	testkit.Must(conn.Read(make([]byte, 16)))
}
