package transporttest

import (
	"context"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

type server struct {
	Adapter
	listener transport.Listener
}

func (ad Adapter) listen(t *testing.T) server {
	s := server{ad, ad.Listen(t)}
	t.Cleanup(func() { _ = s.listener.Close() })
	return s
}

// join connects a client. It speaks first, because some transports have no handshake.
func (s server) join(t *testing.T) (client, accepted transport.Channel) {
	t.Helper()
	client = s.Dial(t, s.listener.Addr().String())
	t.Cleanup(func() { _ = client.Close() })
	send(t, client, s.lanes()[0], []byte("hello"))
	accepted, err := s.listener.Accept(within(t, patience))
	wantError(t, "Accept", err, nil)
	t.Cleanup(func() { closeTogether(client, accepted) })
	expect(t, accepted, s.lanes()[0], []byte("hello"))
	return client, accepted
}

func listenerChecks(listens bool) []check[server] {
	return []check[server]{
		{"AcceptFollowsItsContext", listens, acceptFollowsItsContext},
		{"PeersStayApart", listens, peersStayApart},
		{"ListenerCloseEndsEverything", listens, listenerCloseEndsEverything},
	}
}

func acceptFollowsItsContext(t *testing.T, s server) {
	_, err := s.listener.Accept(within(t, time.Millisecond))
	wantError(t, "Accept of nobody", err, context.DeadlineExceeded)
	s.join(t)
}

func peersStayApart(t *testing.T, s server) {
	lane := s.lanes()[0]
	var clients, accepted [4]transport.Channel
	for i := range clients {
		clients[i], accepted[i] = s.join(t)
	}
	wantError(t, "Close", accepted[0].Close(), nil)
	for i := 1; i < len(clients); i++ {
		send(t, clients[i], lane, []byte{byte(i)})
		send(t, accepted[i], lane, []byte{byte(i), 0})
	}
	for i := 1; i < len(clients); i++ {
		expect(t, accepted[i], lane, []byte{byte(i)})
		expect(t, clients[i], lane, []byte{byte(i), 0})
	}
}

func listenerCloseEndsEverything(t *testing.T, s server) {
	client, accepted := s.join(t)
	blocked := background(func() error {
		_, err := s.listener.Accept(context.Background())
		return err
	})
	send(t, accepted, s.lanes()[0], []byte("last"))
	wantError(t, "Close", await(t, background(s.listener.Close), "Close"), nil)
	wantError(t, "a blocked Accept", await(t, blocked, "Accept"), transport.ErrClosed)
	wantError(t, "a second Close", s.listener.Close(), nil)
	_, err := s.listener.Accept(within(t, patience))
	wantError(t, "Accept after Close", err, transport.ErrClosed)
	wantEnded(t, s.Adapter, accepted)
	if s.Reliable {
		expect(t, client, transport.Reliable, []byte("last"))
		if !s.SilentClose {
			wantEnded(t, s.Adapter, client)
		}
	}
}
