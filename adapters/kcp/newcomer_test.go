package kcp_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// onePortRouter gives the same outer port to one client after another. Whoever
// speaks for the first time takes it over, and the earlier clients are cut off.
func onePortRouter(t *testing.T, server net.Addr) net.Addr {
	inner := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	outer := testkit.Own(t, testkit.Must(net.Dial("udp", server.String())))
	var holder atomic.Value
	go func() {
		seen := map[string]bool{}
		for buf := make([]byte, 2000); ; {
			n, from, err := inner.ReadFrom(buf)
			if err != nil {
				return
			}
			if !seen[from.String()] {
				seen[from.String()] = true
				holder.Store(from)
			}
			if holder.Load().(net.Addr).String() == from.String() {
				_, _ = outer.Write(buf[:n])
			}
		}
	}()
	go func() {
		for buf := make([]byte, 2000); ; {
			n, err := outer.Read(buf)
			if err != nil {
				return
			}
			_, _ = inner.WriteTo(buf[:n], holder.Load().(net.Addr))
		}
	}()
	return inner.LocalAddr()
}

// keepSending plays a server that has not noticed that its client is gone.
func keepSending(c transport.Channel, lane transport.Lane) {
	for c.Send(lane, []byte("for the one who left")) == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

func TestANewClientTakesOverTheAddressOfOneThatVanished(t *testing.T) {
	t.Parallel()
	for name, chatter := range map[string]func(transport.Channel){
		"idle":       func(transport.Channel) {},
		"reliable":   func(c transport.Channel) { keepSending(c, transport.Reliable) },
		"unreliable": func(c transport.Channel) { keepSending(c, transport.Unreliable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The old connection outlasts the dial's own timeout, and holds the only place.
			l := listen(t, kcp.Config{IdleTimeout: time.Minute, MaxPeers: 1})
			router := onePortRouter(t, l.Addr())
			first, ofFirst := connect(t, l, router)
			fixture.Send(t, first, transport.Reliable, []byte("last words"))
			fixture.Expect(t, ofFirst, transport.Reliable, []byte("last words"))
			fixture.Send(t, ofFirst, transport.Reliable, []byte("heard"))
			fixture.Expect(t, first, transport.Reliable, []byte("heard"))
			go chatter(ofFirst)

			second, ofSecond := connect(t, l, router)
			fixture.ExpectEnd(t, ofFirst, "another client")
			fixture.Send(t, ofSecond, transport.Reliable, []byte("welcome"))
			fixture.Expect(t, second, transport.Reliable, []byte("welcome"))
		})
	}
}

func TestAHelloFromTheAddressOfALiveClientIsNotAnswered(t *testing.T) {
	t.Parallel()
	l := listen(t, kcp.Config{})
	conn := testkit.Own(t, testkit.Must(net.Dial("udp", l.Addr().String())))
	testkit.Must(conn.Write([]byte(hello)))
	prefix := make([]byte, 2000)
	testkit.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	testkit.Must(conn.Read(prefix))
	cookie := string(prefix[1:5])
	testkit.Must(conn.Write([]byte("\x01" + cookie + hello[5:])))
	server := testkit.Must(l.Accept(testkit.Context(t)))

	for _, datagram := range []string{"\x02" + cookie + "\x04one", hello, "\x02" + cookie + "\x04two"} {
		testkit.Must(conn.Write([]byte(datagram)))
	}
	fixture.Expect(t, server, transport.Unreliable, []byte("one"))
	fixture.Expect(t, server, transport.Unreliable, []byte("two"))
	testkit.WantEqual(t, "the counters", l.Stats(), kcp.ListenerStats{Peers: 1, Challenged: 1})
}
