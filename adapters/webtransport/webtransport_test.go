package webtransport_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	quicgo "github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"

	"github.com/tickdelta/tickdelta/adapters/internal/browser"
	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/webtransport"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func Example() {
	ctx := context.Background()
	var certificate webtransport.Pinned
	listener, _ := webtransport.Listen("127.0.0.1:0", certificate.TLSConfig(), webtransport.Config{})
	defer listener.Close()

	hashes, _ := certificate.Hashes()
	url := "https://" + listener.Addr().String() + "/lobby"
	client, _ := webtransport.Dial(ctx, url, webtransport.TrustHashes(hashes...), webtransport.Config{})
	defer client.Close()
	_ = client.Send(transport.Reliable, []byte("hello"))

	server, _ := listener.Accept(ctx)
	msg, _, _ := server.Receive(ctx, nil)
	fmt.Println(string(msg), server.(*webtransport.Channel).Request().URL.Path, server.Limits().Unreliable)
	// Output: hello /lobby 1159
}

var (
	pinned    webtransport.Pinned
	clientTLS = webtransport.TrustHashes(testkit.Must(pinned.Hashes())...)
)

func listen(t *testing.T, cfg webtransport.Config) *webtransport.Listener {
	return testkit.Own(t, testkit.Must(webtransport.Listen("127.0.0.1:0", pinned.TLSConfig(), cfg)))
}

func dial(t *testing.T, address string, header http.Header) (*webtransport.Channel, error) {
	c, err := webtransport.Dial(testkit.Context(t), "https://"+address, clientTLS, webtransport.Config{Header: header})
	if err == nil {
		testkit.Own(t, c)
	}
	return c, err
}

// dialBare returns a session of the library alone.
func dialBare(t *testing.T, l transport.Listener) *wt.Session {
	tlsConfig := clientTLS.Clone()
	tlsConfig.NextProtos = []string{"h3"}
	socket := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	features := &quicgo.Config{EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true}
	conn := testkit.Must(quicgo.Dial(testkit.Context(t), socket, l.Addr(), tlsConfig, features))
	client := testkit.Must(new(wt.Transport).NewClientConn(conn))
	_, session, err := client.Dial(testkit.Context(t), "https://"+l.Addr().String(), nil) //nolint:bodyclose // the body is the session
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = session.CloseWithError(0, "") })
	return session
}

func TestContract(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{
		Reliable: true, Unreliable: true,
		Listen: func(t *testing.T) transport.Listener { return listen(t, webtransport.Config{}) },
		Dial:   func(t *testing.T, address string) transport.Channel { return testkit.Must(dial(t, address, nil)) },
	})
}

func TestChromium(t *testing.T) {
	t.Parallel()
	l := listen(t, webtransport.Config{Origins: []string{"127.0.0.1:*"}, IdleTimeout: testkit.Patience})
	ends := fixture.Echo(t, l)
	foreign := listen(t, webtransport.Config{})
	mux := http.NewServeMux()
	mux.Handle("/hashes", &pinned)
	got := browser.Run(t, mux, fmt.Sprintf("server=%v&foreign=%v&datagram=1159", l.Addr(), foreign.Addr()))
	if got != "goodbye true, closed with 0, foreign refused" {
		t.Fatalf("the page says %q", got)
	}
	testkit.WantError(t, <-ends, transport.ErrClosed, "by the peer")
	testkit.WantError(t, foreign.Stats().LastForeign, nil, "origin is not allowed", "http://127.0.0.1:")
}

func TestRefusalsAreNamedAndCounted(t *testing.T) {
	t.Parallel()
	l := listen(t, webtransport.Config{MaxPeers: 1, Authorize: func(r *http.Request) error {
		if r.Header.Get("Token") != "good" {
			return errors.New("no token")
		}
		return nil
	}})
	address, token := l.Addr().String(), http.Header{"Token": {"good"}}
	placeIsFree := func() bool { return l.Stats().Peers == 0 }
	for want, header := range map[string]http.Header{"401": nil, "403": {"Origin": {"https://other.example"}}} {
		_, err := dial(t, address, header)
		testkit.WantError(t, err, nil, "refused with "+want)
		testkit.Eventually(t, "its place", placeIsFree)
	}
	_, err := webtransport.Dial(testkit.Context(t), "https://"+address, webtransport.TrustHashes([32]byte{}), webtransport.Config{})
	testkit.WantError(t, err, nil, "none of the trusted hashes")
	testkit.Eventually(t, "its place", placeIsFree)

	testkit.Must(dial(t, address, token))
	_, err = dial(t, address, token)
	testkit.WantError(t, err, nil, "REFUSED")
	if got := l.Stats(); got.Peers != 1 || got.Refused == 0 || got.Foreign != 1 || got.Unauthorized != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestASessionWithoutAStreamLosesItsPlace(t *testing.T) {
	t.Parallel()
	l := listen(t, webtransport.Config{IdleTimeout: 3 * time.Second})
	<-dialBare(t, l).Context().Done()
	testkit.Eventually(t, "its place", func() bool { return l.Stats() == webtransport.ListenerStats{Expired: 1} })
}

func TestEachEndOfAPeerIsNamed(t *testing.T) {
	t.Parallel()
	l := listen(t, webtransport.Config{})
	for want, act := range map[string]func(*wt.Session, *wt.Stream){
		"by the peer":                   func(_ *wt.Session, s *wt.Stream) { _ = s.Close() },
		`\x1b[2Jkicked`:                 func(s *wt.Session, _ *wt.Stream) { _ = s.CloseWithError(7, "\x1b[2Jkicked") },
		webtransport.ErrFraming.Error(): func(_ *wt.Session, s *wt.Stream) { _, _ = s.Write([]byte("GET /")) },
	} {
		session := dialBare(t, l)
		stream := testkit.Must(session.OpenStream())
		testkit.Must(stream.Write([]byte("\x00\x00\x00\x02hi")))
		server := testkit.Own(t, testkit.Must(l.Accept(testkit.Context(t))))
		fixture.Expect(t, server, transport.Reliable, []byte("hi"))
		act(session, stream)
		fixture.ExpectEnd(t, server, want)
	}
}

func TestNonsenseIsRefusedByName(t *testing.T) {
	_, err := webtransport.Listen("127.0.0.1:0", nil, webtransport.Config{})
	testkit.WantError(t, err, nil, "no certificate")
	_, err = webtransport.Listen("127.0.0.1:0", pinned.TLSConfig(), webtransport.Config{MaxPeers: -1})
	testkit.WantError(t, err, nil, "negative")
	_, err = webtransport.Dial(t.Context(), "127.0.0.1:4433", nil, webtransport.Config{})
	testkit.WantError(t, err, nil, "https://host:port")
}
