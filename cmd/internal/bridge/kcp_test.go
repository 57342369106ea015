package bridge_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// kcpGame is a kcp-go game's settings, which its server and its clients share.
type kcpGame struct {
	crypt        func([]byte) (kcpgo.BlockCrypt, error)
	data, parity int
	mtu          int
}

var kcpKey = []byte("sixteen byte key")

func (g kcpGame) block() kcpgo.BlockCrypt {
	if g.crypt == nil {
		return nil
	}
	return testkit.Must(g.crypt(kcpKey))
}

func (g kcpGame) tune(session *kcpgo.UDPSession) {
	session.SetMtu(g.mtu)
	session.SetNoDelay(1, 10, 2, 1)
	session.SetWindowSize(1024, 1024)
}

// serve echoes, and reports each session's conversation id.
func (g kcpGame) serve(t *testing.T) (url string, conversations <-chan uint32) {
	listener, ids := testkit.Must(kcpgo.ListenWithOptions(anyPort, g.block(), g.data, g.parity)), make(chan uint32, 16)
	serveStreams(t, listener, func(conn net.Conn) {
		g.tune(conn.(*kcpgo.UDPSession))
		ids <- conn.(*kcpgo.UDPSession).GetConv()
		echo(conn)
	})
	return "kcp://" + listener.Addr().String(), ids
}

func (g kcpGame) dial(t *testing.T, addr net.Addr, conversation uint32) net.Conn {
	session := testkit.Must(kcpgo.NewConn4(conversation, addr, g.block(), g.data, g.parity, true, testkit.Must(net.ListenPacket("udp", anyPort))))
	t.Cleanup(func() { session.Close() })
	g.tune(session)
	_ = session.SetDeadline(time.Now().Add(patience))
	return session
}

func TestKCPMessagesKeepTheirBoundariesAtTwentyPercentLoss(t *testing.T) {
	t.Parallel()
	key := "--kcp-key-file=" + writeFile(t, "key", []byte(hex.EncodeToString(kcpKey)))
	for name, c := range map[string]struct {
		game  kcpGame
		like  game.KCPConfig
		flags []string
	}{
		"plain": {kcpGame{mtu: 1400}, game.KCPConfig{MTU: 1400, Cipher: "off"}, nil},
		"fec and aes": {
			kcpGame{kcpgo.NewAESBlockCrypt, 10, 3, 1472}, game.KCPConfig{MTU: 1472, Cipher: "aes", DataShards: 10},
			[]string{key, "--kcp-cipher=aes", "--kcp-data-shards=10", "--kcp-parity-shards=3", "--kcp-mtu=1472"},
		},
		"gcm": {
			kcpGame{kcpgo.NewAESGCMCrypt, 0, 0, 600}, game.KCPConfig{MTU: 600, Cipher: "aes-gcm"},
			[]string{key, "--kcp-cipher=aes-gcm", "--kcp-mtu=600", "--kcp-nodelay=1,20,2,1", "--kcp-send-window=64"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.game.parity > 0 && strconv.IntSize == 32 {
				t.Skip("kcp-go's FEC crashes on 32-bit systems")
			}
			url, conversations := c.game.serve(t)
			p := startPair(t, url, pairOptions{both: c.flags})
			conn := c.game.dial(t, p.client.Addr(), 4711)
			r := rand.New(rand.NewPCG(7, 8))
			// One byte more than a segment shows that the bridge knows where kcp-go cuts.
			long := noise(r, c.like.Segment()+1)
			testkit.Must(conn.Write(long))
			p.worsen(t)
			want := slices.Collect(slices.Chunk(bytes.Clone(long), len(long)-1))
			for range 150 {
				want = append(want, bytes.Clone(drift(r, long)[:1+r.IntN(len(long)-1)]))
				testkit.Must(conn.Write(want[len(want)-1]))
				time.Sleep(time.Millisecond)
			}
			buf := make([]byte, 4096)
			for i, message := range want {
				if n, err := conn.Read(buf); err != nil || !bytes.Equal(buf[:n], message) {
					t.Fatalf("message %d of %d bytes came back as %d other bytes: %v", i, len(message), n, err)
				}
			}
			if id := <-conversations; id != 4711 {
				t.Errorf("the game saw conversation %d", id)
			}
		})
	}
}

func TestKCPCarriesLengthPrefixedMessagesLargerThanASegment(t *testing.T) {
	t.Parallel()
	g := kcpGame{mtu: 1400}
	url, _ := g.serve(t)
	p := startPair(t, url, pairOptions{server: append([]string{"--admin=" + anyPort}, framingFlags...)})
	conn := g.dial(t, p.client.Addr(), 1)
	messages := mixedMessages(40)
	for _, message := range messages {
		wantEcho(t, conn, message)
	}
	if got := metric(t, p.server.AdminAddr(), "tickdelta_published_total"); int(got) != len(messages) {
		t.Errorf("the link carried %v messages, want the game's %d", got, len(messages))
	}
}

func TestAKCPGameWithAnotherKeyIsReported(t *testing.T) {
	t.Parallel()
	url, _ := kcpGame{mtu: 1400}.serve(t)
	p := startPair(t, url, pairOptions{both: []string{"--kcp-cipher=aes", "--kcp-key-file=" + writeFile(t, "key", bytes.Repeat([]byte("ab"), 16))}})
	testkit.Must(kcpGame{crypt: kcpgo.NewAESBlockCrypt, mtu: 1400}.dial(t, p.client.Addr(), 1).Write([]byte("hello")))
	p.client.log.await(t, "ignored datagrams", "other kcp settings")
}

func TestARuleNeverSkipsTheRestOfALongKCPWrite(t *testing.T) {
	t.Parallel()
	const writes, segment = 30, 1376
	g, long := kcpGame{mtu: 1400}, noise(rand.New(rand.NewPCG(1, 1)), 1500)
	long[0], long[segment] = 'E', 'S'
	listener := testkit.Must(kcpgo.ListenWithOptions(anyPort, nil, 0, 0))
	serveStreams(t, listener, func(conn net.Conn) {
		g.tune(conn.(*kcpgo.UDPSession))
		for range writes {
			_, _ = conn.Write(long)
		}
		echo(conn)
	})
	p := startPair(t, "kcp://"+listener.Addr().String(), pairOptions{server: []string{"--snapshots=prefix=53"}})
	conn := g.dial(t, p.client.Addr(), 1)
	testkit.Must(conn.Write([]byte("end")))
	var got []byte
	for buf := make([]byte, 4096); !bytes.HasSuffix(got, []byte("end")); {
		got = append(got, buf[:testkit.Must(conn.Read(buf))]...)
	}
	if want := append(bytes.Repeat(long, writes), "end"...); !bytes.Equal(got, want) {
		t.Errorf("%d of %d bytes arrived", len(got), len(want))
	}
}

// kcp-go before v5.6.73 leaves the headers of FEC and the cipher out of its MTU, and so sends as a newer one does at 28 bytes more.
func TestAnOlderKCPGamesLargerSegmentsStayWhole(t *testing.T) {
	t.Parallel()
	g := kcpGame{mtu: 1428}
	url, _ := g.serve(t)
	conn := g.dial(t, startPair(t, url, pairOptions{}).client.Addr(), 1)
	message := testkit.Noise(1, g.mtu-kcpgo.IKCP_OVERHEAD)
	testkit.Must(conn.Write(message))
	got := make([]byte, 4096)
	if n, err := conn.Read(got); err != nil || !bytes.Equal(got[:n], message) {
		t.Errorf("a message of %d bytes came back as %d: %v", len(message), n, err)
	}
}

func TestKCPDatagramsThatAreTooLargeEndTheSessionWithAdvice(t *testing.T) {
	t.Parallel()
	url, _ := kcpGame{mtu: 1400}.serve(t)
	p := startPair(t, url, pairOptions{})
	socket := testkit.Own(t, testkit.Must(net.ListenPacket("udp", anyPort)))
	session := testkit.Own(t, testkit.Must(kcpgo.NewConn4(1, p.client.Addr(), nil, 0, 0, false, socket)))
	wantEcho(t, session, []byte("hello"))
	testkit.Must(socket.WriteTo(make([]byte, 1500), p.client.Addr()))
	p.client.log.await(t, "player left", "use udp://")
	p.server.log.await(t, "player left", "use udp://")
	wantEcho(t, kcpGame{mtu: 1400}.dial(t, p.client.Addr(), 2), []byte("the listener goes on"))
}
