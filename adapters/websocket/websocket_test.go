package websocket_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	ws "github.com/coder/websocket"

	"github.com/tickdelta/tickdelta/adapters/internal/browser"
	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/websocket"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func Example() {
	ctx := context.Background()
	handler, _ := websocket.NewHandler(websocket.Config{})
	defer handler.Close()
	mux := http.NewServeMux()
	mux.Handle("/play/{room}", handler)
	site := httptest.NewServer(mux)
	defer site.Close()

	client, _ := websocket.Dial(ctx, "ws://"+site.Listener.Addr().String()+"/play/lobby", nil, websocket.Config{})
	defer client.Close()
	_ = client.Send(transport.Reliable, []byte("hello"))

	server, _ := handler.Accept(ctx)
	msg, _, _ := server.Receive(ctx, nil)
	fmt.Println(string(msg), server.(*websocket.Channel).Request().PathValue("room"))
	// Output: hello lobby
}

func listen(t *testing.T, cfg websocket.Config) *websocket.Listener {
	return testkit.Own(t, testkit.Must(websocket.Listen("127.0.0.1:0", nil, cfg)))
}

func dial(t *testing.T, l transport.Listener, cfg websocket.Config) (*websocket.Channel, error) {
	c, err := websocket.Dial(testkit.Context(t), "ws://"+l.Addr().String()+"?token=secret", nil, cfg)
	if err == nil {
		testkit.Own(t, c)
	}
	return c, err
}

func accept(t *testing.T, l transport.Listener) *websocket.Channel {
	return testkit.Own(t, testkit.Must(l.Accept(testkit.Context(t)))).(*websocket.Channel)
}

// dialBare returns a client of the library alone, which answers nothing unless it reads.
func dialBare(t *testing.T, address net.Addr) *ws.Conn {
	conn, _, err := ws.Dial(testkit.Context(t), "ws://"+address.String(), nil) //nolint:bodyclose // the library does
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func TestContractOverTLS(t *testing.T) {
	serverTLS, clientTLS := testkit.TLS()
	transporttest.Run(t, transporttest.Adapter{
		Reliable: true,
		Listen: func(*testing.T) transport.Listener {
			return testkit.Must(websocket.Listen("127.0.0.1:0", serverTLS, websocket.Config{}))
		},
		Dial: func(t *testing.T, address string) transport.Channel {
			return testkit.Must(websocket.Dial(testkit.Context(t), "wss://"+address, clientTLS, websocket.Config{}))
		},
	})
}

func TestContractOfWrap(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{Reliable: true, Pair: func(t *testing.T) (a, b transport.Channel) {
		accepted := make(chan transport.Channel, 1)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			accepted <- testkit.Must(websocket.Wrap(testkit.Must(ws.Accept(w, r, nil)), r.RemoteAddr, websocket.Config{}))
		}))
		t.Cleanup(site.Close)
		client := testkit.Must(websocket.Wrap(dialBare(t, site.Listener.Addr()), site.URL, websocket.Config{}))
		return <-accepted, client
	}})
}

func TestChromium(t *testing.T) {
	t.Parallel()
	handler := testkit.Own(t, testkit.Must(websocket.NewHandler(websocket.Config{IdleTimeout: testkit.Patience})))
	ends := fixture.Echo(t, handler)
	foreign := listen(t, websocket.Config{})
	mux := http.NewServeMux()
	mux.Handle("/play", handler)
	if got := browser.Run(t, mux, "foreign="+foreign.Addr().String()); got != "closed with 1000, foreign 1006" {
		t.Fatalf("the page says %q", got)
	}
	testkit.WantError(t, <-ends, transport.ErrClosed, "by the peer")
	testkit.WantError(t, foreign.Stats().LastForeign, nil, "origin is not allowed", "http://127.0.0.1:")
}

func TestRefusalsAreNamedAndCounted(t *testing.T) {
	t.Parallel()
	l := listen(t, websocket.Config{MaxPeersPerHost: 1, Origins: []string{"*.game.example"}})
	from := func(page string) websocket.Config { return websocket.Config{Header: http.Header{"Origin": {page}}} }
	_, err := dial(t, l, from("https://other.example"))
	testkit.WantError(t, err, nil, "403", "other.example", "Config.Origins")
	testkit.NoError(t, testkit.Must(http.Get("http://"+l.Addr().String())).Body.Close()) //nolint:bodyclose // it does

	first := testkit.Must(dial(t, l, from("https://www.game.example")))
	_, err = dial(t, l, websocket.Config{})
	testkit.WantError(t, err, nil, l.Addr().String()+": the server refused with 503", "full")
	if got := l.Stats(); got.Peers != 1 || got.Refused != 1 || got.Foreign != 1 || got.Malformed != 1 {
		t.Errorf("got %+v", got)
	}
	first.Close()
	testkit.Eventually(t, "its place", func() bool { return l.Stats().Peers == 0 })
	testkit.Must(dial(t, l, websocket.Config{}))
}

func TestEachEndOfAPeerIsNamed(t *testing.T) {
	t.Parallel()
	for want, act := range map[string]func(*ws.Conn){
		"timed out":         func(*ws.Conn) {},
		"without a goodbye": func(c *ws.Conn) { _ = c.CloseNow() },
		"by the peer":       func(c *ws.Conn) { _ = c.Close(ws.StatusGoingAway, "") },
		`\x1b[2Jkicked`:     func(c *ws.Conn) { _ = c.Close(ws.StatusPolicyViolation, "\x1b[2Jkicked") },
		"too big":           func(c *ws.Conn) { _ = c.Write(t.Context(), ws.MessageBinary, make([]byte, 2<<20+1)) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			l := listen(t, websocket.Config{IdleTimeout: 3 * time.Second})
			act(dialBare(t, l.Addr()))
			fixture.ExpectEnd(t, accept(t, l), want)
			testkit.Eventually(t, "its place", func() bool { return l.Stats().Peers == 0 })
		})
	}
}

func TestAMessageThatIsCutShortIsNotDelivered(t *testing.T) {
	t.Parallel()
	l := listen(t, websocket.Config{})
	conn := dialBare(t, l.Addr())
	testkit.NoError(t, conn.Write(t.Context(), ws.MessageBinary, nil), conn.Write(t.Context(), ws.MessageText, []byte("né")))
	testkit.Must(testkit.Must(conn.Writer(t.Context(), ws.MessageBinary)).Write(make([]byte, 20_000)))
	testkit.NoError(t, conn.CloseNow())
	server := accept(t, l)
	fixture.Expect(t, server, transport.Reliable, []byte("né"))
	fixture.ExpectEnd(t, server, "without a goodbye")
	if got := server.Stats(); got != (websocket.Stats{Malformed: 1, BytesReceived: 3}) {
		t.Errorf("got %+v", got)
	}
}

func TestNeitherSilenceNorASlowReceiverEndsAChannel(t *testing.T) {
	t.Parallel()
	cfg := websocket.Config{IdleTimeout: 2 * time.Second}
	l := listen(t, cfg)
	idle := testkit.Must(dial(t, l, cfg))
	ofIdle := accept(t, l)
	flooding := testkit.Must(dial(t, l, cfg))
	slow := accept(t, l)
	sent := 0
	for start := time.Now(); time.Since(start) < 2*cfg.IdleTimeout; time.Sleep(time.Millisecond) {
		if flooding.Send(transport.Reliable, testkit.Pattern(30_000)) == nil {
			sent++
		}
	}
	for range sent {
		fixture.Expect(t, slow, transport.Reliable, testkit.Pattern(30_000))
	}
	for sender, receiver := range map[transport.Channel]transport.Channel{idle: ofIdle, flooding: slow} {
		fixture.Send(t, sender, transport.Reliable, []byte("still here"))
		fixture.Expect(t, receiver, transport.Reliable, []byte("still here"))
	}
}

func TestConnectionsWithoutARequestAreCapped(t *testing.T) {
	t.Parallel()
	const perHost = 256
	l := listen(t, websocket.Config{IdleTimeout: testkit.Patience})
	var silent []net.Conn
	for range perHost + 1 {
		silent = append(silent, testkit.Own(t, testkit.Must(net.Dial("tcp", l.Addr().String()))))
	}
	testkit.Eventually(t, "a refusal", func() bool { return l.Stats().Refused == 1 })
	for _, conn := range silent {
		conn.Close()
	}
	testkit.Eventually(t, "a free place", func() bool {
		_, err := dial(t, l, websocket.Config{})
		return err == nil
	})
}

func TestAFailedDialKeepsTheURLsSecrets(t *testing.T) {
	t.Parallel()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	host := hangsUp.Listener.Addr().String()
	for _, url := range []string{"ws://" + host + "/play?token=secret", "ws://player:secret@" + host + "/play", "ws://" + host + "/play%?token=secret"} {
		_, err := websocket.Dial(testkit.Context(t), url, nil, websocket.Config{})
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestNonsenseIsRefusedByName(t *testing.T) {
	_, err := websocket.NewHandler(websocket.Config{MaxPeers: -1})
	testkit.WantError(t, err, nil, "negative")
	_, err = websocket.Listen("127.0.0.1:0", nil, websocket.Config{Origins: []string{"https://game.example/"}})
	testkit.WantError(t, err, nil, "Origins")
	_, err = websocket.Dial(t.Context(), "ftp://127.0.0.1", nil, websocket.Config{})
	testkit.WantError(t, err, nil, "scheme")
}
