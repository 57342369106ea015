package realnet

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/adapters/websocket"
	"github.com/tickdelta/tickdelta/adapters/webtransport"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

var serverTLS, clientTLS = testkit.TLS()

// adapter is one with its default settings.
type adapter struct {
	listen func(address string) (transport.Listener, error)
	dial   func(ctx context.Context, address string) (transport.Channel, error)
}

var adapters = map[string]adapter{
	"udp": {
		func(a string) (transport.Listener, error) { return udp.Listen(a, udp.Config{}) },
		func(ctx context.Context, a string) (transport.Channel, error) { return udp.Dial(ctx, a) },
	},
	"kcp2k": {
		func(a string) (transport.Listener, error) { return kcp.Listen(a, kcp.Config{}) },
		func(ctx context.Context, a string) (transport.Channel, error) { return kcp.Dial(ctx, a, kcp.Config{}) },
	},
	"enet": {
		func(a string) (transport.Listener, error) { return enet.Listen(a, enet.Config{}) },
		func(ctx context.Context, a string) (transport.Channel, error) {
			return enet.Dial(ctx, a, enet.Config{})
		},
	},
	"quic": {
		func(a string) (transport.Listener, error) { return quic.Listen(a, serverTLS, quic.Config{}) },
		func(ctx context.Context, a string) (transport.Channel, error) {
			return quic.Dial(ctx, a, clientTLS, quic.Config{})
		},
	},
	"webtransport": {
		func(a string) (transport.Listener, error) {
			return webtransport.Listen(a, serverTLS, webtransport.Config{})
		},
		func(ctx context.Context, a string) (transport.Channel, error) {
			return webtransport.Dial(ctx, "https://"+a, clientTLS, webtransport.Config{})
		},
	},
	"websocket": {
		func(a string) (transport.Listener, error) { return websocket.Listen(a, nil, websocket.Config{}) },
		func(ctx context.Context, a string) (transport.Channel, error) {
			return websocket.Dial(ctx, "ws://"+a, nil, websocket.Config{})
		},
	},
}

// connect listens on one host and dials another, and returns when the server has been heard.
func (a adapter) connect(t *testing.T, listenHost, dialHost string) (client, server transport.Channel) {
	listener := testkit.Own(t, testkit.Must(a.listen(net.JoinHostPort(listenHost, "0"))))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return a.join(t, listener, net.JoinHostPort(dialHost, port))
}

func (a adapter) join(t *testing.T, listener transport.Listener, address string) (client, server transport.Channel) {
	client, err := a.dial(testkit.Context(t), address)
	testkit.NoError(t, err)
	testkit.Own(t, client)
	lane := transport.Reliable
	if client.Limits().Reliable == 0 {
		lane = transport.Unreliable
	}
	testkit.NoError(t, client.Send(lane, []byte("hello")))
	server, err = listener.Accept(testkit.Context(t))
	testkit.NoError(t, err)
	expect(t, server, []byte("hello"))
	pass(t, server, client, lane, 1)
	return client, server
}

// connectKCPGo returns two wrapped sessions of kcp-go, whose MTU nobody has set.
func connectKCPGo(t *testing.T, host string) (client, server transport.Channel) {
	listener := testkit.Own(t, testkit.Must(kcpgo.ListenWithOptions(net.JoinHostPort(host, "0"), nil, 0, 0)))
	wrap := func(session *kcpgo.UDPSession) transport.Channel {
		session.SetNoDelay(1, 10, 2, 1)
		return testkit.Own(t, kcp.Wrap(session))
	}
	client = wrap(testkit.Must(kcpgo.DialWithOptions(listener.Addr().String(), nil, 0, 0)))
	testkit.NoError(t, client.Send(transport.Reliable, []byte("hello")))
	server = wrap(testkit.Must(listener.AcceptKCP()))
	expect(t, server, []byte("hello"))
	return client, server
}

func expect(t *testing.T, ch transport.Channel, want []byte) {
	t.Helper()
	if got, _, err := ch.Receive(testkit.Context(t), nil); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(want))
	}
}

// pass sends one message, once, and receives it.
func pass(t *testing.T, from, to transport.Channel, lane transport.Lane, size int) {
	t.Helper()
	var err error
	testkit.Eventually(t, "room", func() bool {
		err = from.Send(lane, testkit.Pattern(size))
		return !errors.Is(err, transport.ErrBusy)
	})
	testkit.NoError(t, err)
	expect(t, to, testkit.Pattern(size))
}

// passFullPackets fills the packets of each lane, in both directions.
func passFullPackets(t *testing.T, a, b transport.Channel) {
	t.Helper()
	for _, lane := range []transport.Lane{transport.Reliable, transport.Unreliable} {
		for from, to := range map[transport.Channel]transport.Channel{a: b, b: a} {
			if size := min(from.Limits().Of(lane), 20_000); size > 0 {
				pass(t, from, to, lane, size)
			}
		}
	}
}
