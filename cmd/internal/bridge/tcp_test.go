package bridge_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

var lossy = netsim.Config{Seed: 1, Loss: 0.2, Delay: 2 * time.Millisecond, Reorder: 0.05, ReorderDelay: 10 * time.Millisecond, Duplicate: 0.05}

// worsen makes the link lossy once the players are in, since a handshake under loss only takes time.
func (p pair) worsen(tb testing.TB) {
	p.client.log.await(tb, "player joined")
	if err := p.network.Configure(lossy, lossy); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if stats := p.network.Stats(); stats.Up.Lost == 0 || stats.Down.Lost == 0 {
			tb.Errorf("the link lost nothing: %+v", stats)
		}
		_ = p.network.Configure(netsim.Config{}, netsim.Config{})
	})
}

// framed makes a message: a type, a little-endian length of the whole, and the body.
func framed(kind byte, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(5+len(body))), body...)
}

func readFramed(r io.Reader) (kind byte, body []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	body = make([]byte, binary.LittleEndian.Uint32(head[1:])-5)
	_, err = io.ReadFull(r, body)
	return head[0], body, err
}

var framingFlags = []string{"--length-width=4", "--length-offset=1", "--length-order=little", "--length-adjust=-5"}

// mixedMessages are of several kinds, some of them larger than any datagram.
func mixedMessages(count int) (messages [][]byte) {
	r := rand.New(rand.NewPCG(1, 2))
	kinds := [][]byte{noise(r, 8), noise(r, 90), noise(r, 700), noise(r, 5000)}
	for i := range count {
		kind := r.IntN(len(kinds))
		messages = append(messages, framed(byte(kind), binary.BigEndian.AppendUint32(drift(r, kinds[kind]), uint32(i))))
	}
	return messages
}

func TestTCPBytesSurviveTwentyPercentLoss(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]pairOptions{
		"kcp2k/plain": {}, "kcp2k/framed": {server: framingFlags}, "quic/framed": {quic: true, server: framingFlags},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, tcpGame(t, echo), o)
			conn := dial(t, "tcp", p.client.Addr())
			p.worsen(t)
			// The last message is cut short, and comes out as it went in.
			messages := append(mixedMessages(200), framed(0, []byte("unfinished"))[:9])
			for _, message := range messages {
				testkit.Must(conn.Write(message))
				time.Sleep(time.Millisecond)
			}
			_ = conn.(*net.TCPConn).CloseWrite()
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, bytes.Join(messages, nil)) {
				t.Errorf("%d bytes came back, not those sent: %v", len(got), err)
			}
			p.server.log.await(t, "INFO", "player left")
		})
	}
}

func TestOnlyDeclaredSnapshotsAreSkipped(t *testing.T) {
	t.Parallel()
	const ticks, state, event = 300, 'S', 'E'
	game := tcpGame(t, func(conn net.Conn) {
		_, _, _ = readFramed(conn)
		r := rand.New(rand.NewPCG(5, 6))
		world := noise(r, 2000)
		for tick := range ticks {
			if tick%10 == 0 {
				_, _ = conn.Write(framed(event, fmt.Append(nil, tick)))
			}
			_, _ = conn.Write(framed(state, binary.BigEndian.AppendUint32(drift(r, world), uint32(tick))))
			time.Sleep(time.Millisecond)
		}
	})
	p := startPair(t, game, pairOptions{server: append([]string{"--snapshots=prefix=53,codec=vcdiff"}, framingFlags...)})
	conn := dial(t, "tcp", p.client.Addr())
	p.worsen(t)
	testkit.Must(conn.Write(framed('G', nil)))
	events := 0
	states := 0
	newest := -1
	for {
		kind, body, err := readFramed(conn)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if kind == event {
			if string(body) != fmt.Sprint(10*events) || newest >= 10*events {
				t.Fatalf("event %s is number %d, and follows state %d", body, events, newest)
			}
			events++
			continue
		}
		tick := int(binary.BigEndian.Uint32(body[2000:]))
		if tick <= newest || events != tick/10+1 {
			t.Fatalf("state %d follows state %d and %d events", tick, newest, events)
		}
		newest = tick
		states++
	}
	if events != ticks/10 || newest != ticks-1 || states == ticks {
		t.Errorf("%d events and %d states arrived, the last of tick %d", events, states, newest)
	}
}

// This test and the next keep a core busy, so they do not run beside those that have timers.
func TestAllThatAGameSentBeforeClosingArrives(t *testing.T) {
	download := noise(rand.New(rand.NewPCG(3, 4)), 3<<20)
	p := startPair(t, tcpGame(t, func(conn net.Conn) { _, _ = conn.Write(download) }), pairOptions{})
	if got, err := io.ReadAll(dial(t, "tcp", p.client.Addr())); err != nil || !bytes.Equal(got, download) {
		t.Errorf("%d of %d bytes arrived: %v", len(got), len(download), err)
	}
}

func TestAPlayerWhoDoesNotReadHoldsBackOnlyTheirOwnGame(t *testing.T) {
	heldBack := make(chan error, 1)
	game := tcpGame(t, func(conn net.Conn) {
		var first [1]byte
		_, _ = conn.Read(first[:])
		if first[0] != 'F' {
			_, _ = conn.Write(first[:])
			echo(conn)
			return
		}
		var err error
		for sent, chunk := 0, make([]byte, 64<<10); err == nil && sent < 128<<20; sent += len(chunk) {
			_ = conn.SetWriteDeadline(time.Now().Add(500 * time.Millisecond))
			_, err = conn.Write(chunk)
		}
		heldBack <- err
		echo(conn)
	})
	p := startPair(t, game, pairOptions{})
	testkit.Must(dial(t, "tcp", p.client.Addr()).Write([]byte("F")))
	if err := <-heldBack; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the game's flood ended with %v, want it to be held back", err)
	}
	player(t, p.client)
}

func TestBytesThatDoNotFitTheFramingStillArrive(t *testing.T) {
	t.Parallel()
	for name, first := range map[string][]byte{
		"a length beyond the limit":   []byte("GET / HTTP/1.1\r\n"),
		"a length that is never met":  framed('S', make([]byte, 900))[:20],
		"less than the length itself": []byte("hi"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, tcpGame(t, echo), pairOptions{server: append([]string{"--snapshots=prefix=53"}, framingFlags...)})
			conn := dial(t, "tcp", p.client.Addr())
			wantEcho(t, conn, first)
			wantEcho(t, conn, []byte("S, and all that follows"))
			p.server.log.await(t, "WARN", "do not fit the length prefix", "length- settings")
		})
	}
}

func TestAGreetingMayComeBeforeTheFramedMessages(t *testing.T) {
	t.Parallel()
	const greeting = "GAME0221\x01"
	state := framed('S', []byte("state"))
	game := tcpGame(t, func(conn net.Conn) {
		_, _ = conn.Write(append([]byte(greeting), state...))
		echo(conn)
	})
	flags := append([]string{"--snapshots=prefix=53", fmt.Sprint("--length-skip=", len(greeting))}, framingFlags...)
	p := startPair(t, game, pairOptions{server: flags})
	conn := dial(t, "tcp", p.client.Addr())
	got := make([]byte, len(greeting)+len(state))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != greeting+string(state) {
		t.Fatalf("got %q, %v", got, err)
	}
	wantEcho(t, conn, state)
	if misfits := p.server.log.lines("do not fit"); len(misfits) > 0 {
		t.Error(misfits)
	}
}

func TestAStateThatIsCutShortDoesNotReplaceTheLastWholeOne(t *testing.T) {
	t.Parallel()
	want := append(framed('S', []byte("whole")), framed('S', []byte("unfinished"))[:9]...)
	game := tcpGame(t, func(conn net.Conn) { _, _ = conn.Write(want) })
	p := startPair(t, game, pairOptions{server: append([]string{"--snapshots=prefix=53"}, framingFlags...)})
	if got, err := io.ReadAll(dial(t, "tcp", p.client.Addr())); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
