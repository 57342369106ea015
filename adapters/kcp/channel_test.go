package kcp

import (
	"bytes"
	"encoding/binary"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const testCookie = 0x44332211

// tape is a wire that keeps what is sent.
type tape struct {
	mu   sync.Mutex
	sent [][]byte
}

func (w *tape) RemoteAddr() net.Addr { return nil }

func (w *tape) Send(datagram []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, bytes.Clone(datagram))
	return nil
}

func (w *tape) take() (sent [][]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sent, w.sent = w.sent, nil
	return sent
}

// open returns a channel that has sent its hello and has had the peer's.
func open(w wire) *Channel { return openTo(w, own) }

func openTo(w wire, peer dialect) *Channel {
	c := newChannel(w, testCookie, Config{IdleTimeout: 10 * time.Second}, func() {})
	c.dialect = peer
	c.mu.Lock()
	defer c.mu.Unlock()
	c.welcome()
	return c
}

// push returns a datagram with one reliable message, which acks the hello.
func push(sequence byte, msg string) []byte {
	h := openingHeader
	h[atCommand], h[atSequence], h[atUna], h[atLength] = 81, sequence, 1, byte(len(msg))
	return append(append(appendPrefix(nil, laneReliable, testCookie), h[:]...), msg...)
}

func TestSendWritesBeforeItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(tape)
		c := open(w)
		defer c.abort()
		w.take()
		for range 3 {
			_ = c.Send(transport.Reliable, []byte("now"))
			_ = c.Send(transport.Unreliable, []byte("too"))
			sent := w.take()
			if len(sent) != 2 || string(sent[0][:5]) != "\x01\x11\x22\x33\x44" || string(sent[0][29:]) != "\x03now" ||
				string(sent[1]) != "\x02\x11\x22\x33\x44\x04too" {
				t.Fatalf("got %q", sent)
			}
		}
	})
}

// The client takes its round trip from the time that an ack echoes. One that
// echoed zero would make it the client's uptime, and delay resends by a minute.
func TestWelcomeEchoesNoTimeThatTheClientNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(tape)
		defer open(w).abort()
		want := push(0, "\x01")
		sent := w.take()
		if len(sent) != 1 || len(sent[0]) != len(want) || !bytes.HasSuffix(sent[0], want[prefixSize+atSequence:]) {
			t.Errorf("got %x, want only a hello that acknowledges the client's", sent)
		}
	})
}

func TestPingWithATimeGetsOnePong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(tape)
		c := open(w)
		defer c.abort()
		for i, ping := range []string{"\x02", "\x02time", "\x02more"} {
			c.handle(push(byte(i+1), ping))
		}
		if sent := string(bytes.Join(w.take(), nil)); strings.Count(sent, "\x04time") != 1 || strings.Contains(sent, "more") {
			t.Errorf("got %q", sent)
		}
	})
}

func TestBrokenRulesEndTheChannelByName(t *testing.T) {
	for msg, reason := range map[string]string{"": "no kind", "\x01": "kind 1", "\x03": "kind 3 with 0 bytes", "\x09x": "kind 9"} {
		c := open(new(tape))
		c.handle(push(1, "\x03good"))
		c.handle(push(2, msg))
		fixture.Expect(t, c, transport.Reliable, []byte("good"))
		fixture.ExpectEnd(t, c, reason)
	}
}

func TestBadDatagramsAreCountedAndChangeNothing(t *testing.T) {
	good := push(1, "\x03good")
	with := func(at int, b byte) []byte {
		bad := bytes.Clone(good)
		bad[at] = b
		return bad
	}
	bad := [][]byte{
		with(0, 3), with(1, 0), with(5, 1), with(5+atCommand, 85), with(5+atFragment, 255), with(5+atLength+3, 0x80),
		append(bytes.Clone(good), 0), appendDisconnect(nil, 0), []byte("\x02\x11\x22\x33\x44\x04"),
		append([]byte("\x02\x11\x22\x33\x44\x04"), make([]byte, 1467)...),
	}
	for n := range good {
		bad = append(bad, good[:n])
	}
	c := open(new(tape))
	defer c.abort()
	for _, datagram := range bad {
		c.handle(datagram)
	}
	c.handle(push(1, "\x03first"))
	fixture.Expect(t, c, transport.Reliable, []byte("first"))
	if got := c.Stats().Malformed; got != uint64(len(bad)) {
		t.Errorf("%d of %d were counted", got, len(bad))
	}
}

// piped is a wire over a simulated network.
type piped struct{ *netsim.Pipe }

func (p piped) Send(b []byte) error { return p.Pipe.Send(transport.Unreliable, b) }

func simulate(t *testing.T, faults netsim.Config) (a, b *Channel) {
	left, right, err := netsim.NewPipe(transport.Limits{Unreliable: mtu}, faults)
	if err != nil {
		t.Fatal(err)
	}
	end := func(pipe *netsim.Pipe) *Channel {
		c := open(piped{testkit.Own(t, pipe)})
		t.Cleanup(c.abort)
		go func() {
			for d, _, err := pipe.Receive(t.Context(), nil); err == nil; d, _, err = pipe.Receive(t.Context(), nil) {
				c.handle(d)
			}
		}()
		return c
	}
	return end(left), end(right)
}

func TestReliableLaneCrossesABadNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := simulate(t, netsim.Config{Seed: 1, Loss: 0.2, Delay: 50 * time.Millisecond, Reorder: 0.1, Duplicate: 0.05})
		size := func(n int) int { return 1 + n*n*n%maxReliable }
		go func() {
			for n := range 100 {
				fixture.Send(t, a, transport.Reliable, testkit.Pattern(size(n)))
			}
		}()
		for n := range 100 {
			fixture.Expect(t, b, transport.Reliable, testkit.Pattern(size(n)))
		}
	})
}

// KCP has no congestion control, so this also logs what a bulk sender costs.
func TestANarrowLinkMakesSendBusyAndStillDelivers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, size = 600, 1100
		a, b := simulate(t, netsim.Config{Rate: 50_000, Delay: 50 * time.Millisecond})
		start := time.Now()
		go func() {
			for range count {
				fixture.Send(t, a, transport.Reliable, testkit.Pattern(size))
			}
		}()
		for range count {
			fixture.Expect(t, b, transport.Reliable, testkit.Pattern(size))
		}
		stats, seconds := a.Stats(), time.Since(start).Seconds()
		t.Logf("%.0f B/s offered, %.0f delivered", float64(stats.BytesSent)/seconds, count*size/seconds)
		if stats.Busy == 0 {
			t.Error("Send was never busy")
		}
		if count*size/seconds < 25_000 {
			t.Error("less than half of the link's rate was delivered")
		}
	})
}

func TestKeepAlivesOutlastIdlenessAndFullWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := simulate(t, netsim.Config{Seed: 2, Loss: 0.05, Delay: 50 * time.Millisecond})
		time.Sleep(time.Minute)
		var sent [2]int
		for range 600 {
			for i, c := range []*Channel{a, b} {
				if c.Send(transport.Reliable, testkit.Pattern(5000)) == nil {
					sent[i]++
				}
			}
			time.Sleep(200 * time.Millisecond)
		}
		for i, c := range []*Channel{b, a} {
			for range sent[i] {
				fixture.Expect(t, c, transport.Reliable, testkit.Pattern(5000))
			}
			if c.Stats().Busy == 0 || c.box.Err() != nil {
				t.Errorf("got %+v and %v, want a busy and living channel", c.Stats(), c.box.Err())
			}
		}
	})
}

func TestS19SilenceEndsTheChannelWithinTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := open(new(tape)), time.Now()
		fixture.ExpectEnd(t, c, "timed out")
		if took := time.Since(start); took < c.timeout || took > c.timeout+resendInterval {
			t.Errorf("it took %v", took)
		}
	})
}

func TestBytesAreThoseOnTheWire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := simulate(t, netsim.Config{})
		fixture.Send(t, a, transport.Reliable, testkit.Pattern(5000))
		fixture.Send(t, a, transport.Unreliable, testkit.Pattern(500))
		time.Sleep(2500 * time.Millisecond)
		synctest.Wait()
		if want := a.wire.(piped).Stats().SentBytes; a.Stats().BytesSent != want || b.Stats().BytesReceived != want {
			t.Errorf("got %+v and %+v, want %d bytes", a.Stats(), b.Stats(), want)
		}
	})
}

func TestDisconnectDeliversAllThatWasAcked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := simulate(t, netsim.Config{})
		for range 200 {
			fixture.Send(t, a, transport.Reliable, testkit.Pattern(1000))
		}
		a.Close()
		synctest.Wait()
		for range 200 {
			fixture.Expect(t, b, transport.Reliable, testkit.Pattern(1000))
		}
		fixture.ExpectEnd(t, b, "by the peer")
	})
}

// FuzzDatagrams feeds a channel datagrams, each behind a length of two bytes.
func FuzzDatagrams(f *testing.F) {
	var seed []byte
	for _, d := range [][]byte{push(2, "\x03data"), push(1, "\x02ping"), []byte("\x02\x11\x22\x33\x44\x04x"), appendDisconnect(nil, testCookie)} {
		seed = append(binary.BigEndian.AppendUint16(seed, uint16(len(d))), d...)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		w := new(tape)
		c := openTo(w, unknown)
		dialling := newChannel(new(tape), 0, Config{IdleTimeout: time.Minute}, func() {})
		dialling.mu.Lock()
		dialling.greet()
		dialling.mu.Unlock()
		defer dialling.abort()
		for rest := data; len(rest) >= 2; {
			size := min(int(binary.BigEndian.Uint16(rest)), len(rest)-2)
			raw := rest[2 : 2+size]
			if d, ok := parseDatagram(raw); ok && d.isHello() && len(raw) < len(openingHeader.appendWindowProbe(nil, 1)) {
				t.Errorf("the hello %x is shorter than its answer", raw)
			}
			c.handle(raw)
			dialling.handle(raw)
			rest = rest[2+size:]
		}
		c.abort()
		received := 0
		for msg, _, err := c.Receive(t.Context(), nil); err == nil; msg, _, err = c.Receive(t.Context(), nil) {
			received += len(msg)
		}
		if received > len(data) {
			t.Errorf("%d bytes of messages came out of %d", received, len(data))
		}
		for _, datagram := range w.take() {
			if _, ok := parseDatagram(datagram); !ok || len(datagram) > mtu {
				t.Errorf("the channel sent %x", datagram)
			}
		}
	})
}

func TestRepeatsThinOutWhileNobodyAnswers(t *testing.T) {
	for behind, most := range map[bool]int{false: 8, true: 1} {
		synctest.Test(t, func(t *testing.T) {
			w := new(tape)
			c := open(w)
			defer c.abort()
			c.mu.Lock()
			c.behind = func() bool { return behind }
			c.mu.Unlock()
			time.Sleep(2500 * time.Millisecond)
			if sent := len(w.take()); sent > most {
				t.Errorf("listener behind: %v; the hello took %d datagrams", behind, sent)
			}
			time.Sleep(2 * time.Second)
			if len(w.take()) == 0 {
				t.Errorf("listener behind: %v; it has given up", behind)
			}
		})
	}
}
