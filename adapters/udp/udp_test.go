package udp_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func Example() {
	ctx := context.Background()
	listener, _ := udp.Listen("127.0.0.1:0", udp.Config{})
	defer listener.Close()
	client, _ := udp.Dial(ctx, listener.Addr().String())
	defer client.Close()

	fmt.Println(client.Send(transport.Reliable, []byte("event")))
	_ = client.Send(transport.Unreliable, []byte("state"))
	server, _ := listener.Accept(ctx)
	msg, _, _ := server.Receive(ctx, nil)
	fmt.Println(string(msg))
	// Output:
	// udp: reliable send: transport: the channel has no such lane
	// state
}

func listen(t *testing.T, cfg udp.Config) *udp.Listener {
	return testkit.Own(t, testkit.Must(udp.Listen("127.0.0.1:0", cfg)))
}

func TestContract(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{
		Unreliable: true, SilentClose: true,
		Listen: func(t *testing.T) transport.Listener { return listen(t, udp.Config{}) },
		Dial: func(t *testing.T, address string) transport.Channel {
			return testkit.Must(udp.Dial(testkit.Context(t), address))
		},
	})
}

func sendFromNewPort(t *testing.T, l *udp.Listener, datagrams ...[]byte) {
	conn := testkit.Own(t, testkit.Must(net.Dial("udp", l.Addr().String())))
	for _, datagram := range datagrams {
		testkit.Must(conn.Write(datagram))
	}
}

func TestCapRefusesUntilAChannelCloses(t *testing.T) {
	l := listen(t, udp.Config{MaxPeers: 1, IdleTimeout: time.Hour})
	sendFromNewPort(t, l, nil, make([]byte, 1201), []byte("first"), make([]byte, 9000))
	sendFromNewPort(t, l, []byte("refused"))
	testkit.Eventually(t, "one refusal", func() bool { return l.Stats() == udp.ListenerStats{Peers: 1, Refused: 1, Malformed: 2} })
	first := testkit.Must(l.Accept(testkit.Context(t))).(*udp.Channel)
	fixture.Expect(t, first, transport.Unreliable, []byte("first"))
	if got := first.Stats(); got != (udp.Stats{Malformed: 1}) {
		t.Errorf("got %+v", got)
	}
	first.Close()
	sendFromNewPort(t, l, []byte("third"))
	fixture.Expect(t, testkit.Must(l.Accept(testkit.Context(t))), transport.Unreliable, []byte("third"))
}

func TestSilentPeerExpires(t *testing.T) {
	l := listen(t, udp.Config{IdleTimeout: 20 * time.Millisecond})
	sendFromNewPort(t, l, []byte("only"))
	ch := testkit.Must(l.Accept(testkit.Context(t)))
	fixture.Expect(t, ch, transport.Unreliable, []byte("only"))
	_, _, err := ch.Receive(testkit.Context(t), nil)
	if !errors.Is(err, transport.ErrClosed) || !strings.Contains(err.Error(), "timed out") || l.Stats() != (udp.ListenerStats{Expired: 1}) {
		t.Errorf("got %v and %+v", err, l.Stats())
	}
}

func TestNegativeConfigIsRefused(t *testing.T) {
	if _, err := udp.Listen("127.0.0.1:0", udp.Config{MaxPeers: -1}); err == nil {
		t.Error("Listen took it")
	}
}
