package bridge_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func wantRefused(t *testing.T, c client, why ...string) {
	t.Helper()
	conn := dial(t, "tcp", c.Addr())
	wantClosed(t, conn)
	conn.Close()
	c.log.await(t, append(why, "WARN", "player refused")...)
}

// countingEcho counts the connections that reach the game.
func countingEcho(t *testing.T) (url string, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	return tcpGame(t, func(conn net.Conn) {
		connections.Add(1)
		echo(conn)
	}), connections
}

func TestAWrongTokenNeverReachesTheGame(t *testing.T) {
	t.Parallel()
	token := func(text string) string { return "--token-file=" + writeFile(t, "token", []byte(text)) }
	game, connections := countingEcho(t)
	s := startServer(t, game, "--listen=quic://"+anyPort, token("open sesame\n"))
	conn := player(t, startClient(t, "tcp", s.url, s.pin(t), token("\ufeffopen sesame\r\n")))
	wantRefused(t, startClient(t, "tcp", s.url, s.pin(t), token("open barley")), "wrong token")
	wantRefused(t, startClient(t, "tcp", s.url, s.pin(t)), "needs a token")
	s.log.await(t, "cause=token", "wrong token")
	wantEcho(t, conn, []byte("undisturbed"))
	if connections.Load() != 1 || strings.Contains(s.log.String(), "open ") {
		t.Errorf("%d connections reached the game, or the log holds a token", connections.Load())
	}
}

// certify returns the PEM files of an authority, and of a certificate and key that it issued for game.example.
func certify(t *testing.T) (ca, cert, key string) {
	save := func(kind string, der []byte) string {
		return writeFile(t, "file.pem", pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	caKey := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	leafKey := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	authority := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	authority.Subject.CommonName = "test authority"
	leaf := &x509.Certificate{SerialNumber: big.NewInt(2), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"game.example"}}
	return save("CERTIFICATE", testkit.Must(x509.CreateCertificate(rand.Reader, authority, authority, caKey.Public(), caKey))),
		save("CERTIFICATE", testkit.Must(x509.CreateCertificate(rand.Reader, leaf, authority, leafKey.Public(), caKey))),
		save("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(leafKey)))
}

func TestAClientTrustsOnlyItsPinOrAuthority(t *testing.T) {
	t.Parallel()
	ca, cert, key := certify(t)
	otherCA, _, _ := certify(t)
	s := startServer(t, tcpGame(t, echo), "--listen=quic://"+anyPort, "--cert-file="+cert, "--key-file="+key)
	wrongPin := "--pin=" + strings.Repeat("00", 32)
	player(t, startClient(t, "tcp", s.url, "--ca-file="+ca, "--server-name=game.example"))
	player(t, startClient(t, "tcp", s.url, wrongPin, s.pin(t)))
	wantRefused(t, startClient(t, "tcp", s.url, "--ca-file="+ca, "--server-name=other.example"), "not trusted", "game.example")
	wantRefused(t, startClient(t, "tcp", s.url, "--ca-file="+otherCA, "--server-name=game.example"), "not trusted", "--pin")
	wantRefused(t, startClient(t, "tcp", s.url, wrongPin), "not the configured one")
}

func TestAReloadChangesTheTokenAndCertificateAndKeepsPlayers(t *testing.T) {
	t.Parallel()
	game, quic := tcpGame(t, echo), "--listen=quic://"+anyPort
	oldToken := "--token-file=" + writeFile(t, "token", []byte("old"))
	newToken := "--token-file=" + writeFile(t, "token", []byte("new"))
	s := startServer(t, game, quic, oldToken)
	old := startClient(t, "tcp", s.url, s.pin(t), oldToken)
	conn := player(t, old)

	if err := s.Reload(serverConfig(game, quic, newToken)); err != nil {
		t.Fatal(err)
	}
	// The server's own certificate stays, so the client gets as far as the token.
	wantRefused(t, old, "wrong token")

	ca, cert, key := certify(t)
	if err := s.Reload(serverConfig(game, quic, newToken, "--cert-file="+cert, "--key-file="+key)); err != nil {
		t.Fatal(err)
	}
	player(t, startClient(t, "tcp", s.url, "--ca-file="+ca, "--server-name=game.example", newToken))
	wantEcho(t, conn, []byte("undisturbed"))
	if s.Reload(serverConfig(game)) == nil {
		t.Error("the settings of another transport are taken, and would drop the token")
	}
}

func TestAllowAndDenyLists(t *testing.T) {
	t.Parallel()
	game, connections := countingEcho(t)
	for _, flags := range [][]string{{"--allow=192.0.2.0/24"}, {"--deny=127.0.0.1"}, {"--allow=127.0.0.0/8", "--deny=::ffff:127.0.0.1"}} {
		p := startPair(t, game, pairOptions{server: flags})
		wantRefused(t, p.client, "127.0.0.1 is not allowed")
	}
	s := startServer(t, game, "--allow=192.0.2.1,127.0.0.0/8", "--deny=127.0.0.2")
	wantRefused(t, startClient(t, "tcp", s.url, "--deny=127.0.0.1"), "not allowed")
	player(t, startClient(t, "tcp", s.url))
	if connections.Load() != 1 {
		t.Errorf("%d connections reached the game", connections.Load())
	}
}

func TestCapsRefuseNewcomersUntilAPlayerLeaves(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"max-players", "max-per-address"} {
		p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--" + setting + "=2", "--admin=" + anyPort}})
		stays := player(t, p.client)
		goes := player(t, p.client)
		wantRefused(t, p.client, setting)
		goes.Close()
		testkit.Eventually(t, "a free place", func() bool { return metric(t, p.server.AdminAddr(), "tickdelta_bridge_players") == 1 })
		player(t, p.client)
		wantEcho(t, stays, []byte("undisturbed"))
	}
}

func TestTheLogTiesAPlayerToThePortThatTheGameSees(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	p := startPair(t, tcpGame(t, func(conn net.Conn) {
		seen <- conn.RemoteAddr().String()
		echo(conn)
	}), pairOptions{})
	conn := player(t, p.client)
	atServer := p.server.log.await(t, "player joined", "player=127.0.0.1:", "upstream="+<-seen+" ")
	p.client.log.await(t, "player joined", "player="+conn.LocalAddr().String(), "session="+field(atServer, "session"))
	if p.server.AdminAddr() != nil {
		t.Error("the admin listener is on by default")
	}
}

func TestADrainKeepsPlayersAndTakesNoNewOnes(t *testing.T) {
	t.Parallel()
	p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--admin=" + anyPort, "--drain-timeout=1h"}})
	status := func(path string) int {
		code, _ := get(t, p.server.AdminAddr(), path)
		return code
	}
	conn := player(t, p.client)
	if status("/readyz") != http.StatusOK {
		t.Error("the server is not ready")
	}
	if _, all := get(t, p.server.AdminAddr(), "/metrics"); !strings.Contains(all, `tickdelta_bridge_refused_total{cause="draining"} 0`) {
		t.Error("a cause has no series before its first event")
	}
	ctx, drained := deadline(t), make(chan struct{})
	go func() {
		p.server.Drain(ctx)
		close(drained)
	}()
	p.server.log.await(t, "draining", "players=1")
	if status("/readyz") != http.StatusServiceUnavailable || status("/healthz") != http.StatusOK {
		t.Error("a draining server must be healthy and not ready")
	}
	wantRefused(t, p.client, "takes no new players")
	wantEcho(t, conn, []byte("undisturbed"))
	select {
	case <-drained:
		t.Fatal("the drain did not wait for the player")
	default:
	}
	conn.Close()
	<-drained
	if ctx.Err() != nil {
		t.Error("the drain did not end with the last player")
	}
}

func TestPlayersWhoOutstayTheDrainAreToldWhy(t *testing.T) {
	t.Parallel()
	p := startPair(t, tcpGame(t, echo), pairOptions{server: []string{"--drain-timeout=50ms"}})
	conn := player(t, p.client)
	p.server.Drain(t.Context())
	p.server.Close()
	wantClosed(t, conn)
	conn.Close()
	p.client.log.await(t, "player left", "the bridge is shutting down")
}

func TestReattachingOutlastsADrainButNotABan(t *testing.T) {
	t.Parallel()
	game := tcpGame(t, echo)
	s := startServer(t, game, "--drain-timeout=0s")
	channel, w := greet(t, s.Addr(), `{"bridge":1}`)
	wrap(t, channel)
	resume := func() error {
		channel, _, err := link.Open(deadline(t), link.Config{Transport: link.KCP2K, Address: s.Addr().String()}, link.Hello{Resume: w.Secret})
		if err == nil {
			channel.Close()
		}
		return err
	}
	s.log.await(t, "player joined")
	s.Drain(t.Context())
	if err := resume(); err != nil {
		t.Errorf("in a drain: %v", err)
	}
	if err := s.Reload(serverConfig(game, "--deny=127.0.0.1")); err != nil {
		t.Fatal(err)
	}
	if err := resume(); err == nil || !strings.Contains(err.Error(), "not allowed") {
		t.Errorf("from a denied address: %v", err)
	}
}
