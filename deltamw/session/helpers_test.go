package session

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var bothLanes = transport.Limits{Reliable: 1200, Unreliable: 1200}

// steady notices no silence, so that a loaded machine causes no break that a test has not.
var steady = Config{Window: 2 * testkit.Patience, IdleTimeout: testkit.Patience}

// network is a transport.Listener in memory.
type network struct {
	lanes    transport.Limits
	faults   netsim.Config
	incoming chan transport.Channel

	mu sync.Mutex
	// pipes has the server's end and then the client's, for each dial.
	pipes []*netsim.Pipe
	down  bool
}

func serve(t *testing.T, lanes transport.Limits, config Config) (*network, *Listener) {
	n := &network{lanes: lanes, incoming: make(chan transport.Channel, 64)}
	return n, testkit.Own(t, testkit.Must(Listen(n, config)))
}

func (n *network) dial(context.Context) (transport.Channel, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		return nil, errors.New("the network is down")
	}
	n.faults.Seed++
	server, client, err := netsim.NewPipe(n.lanes, n.faults)
	if err != nil {
		return nil, err
	}
	n.pipes = append(n.pipes, server, client)
	n.incoming <- server
	return client, nil
}

// cut ends all channels, and says whether new ones can be had.
func (n *network) cut(stayDown bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = stayDown
	for _, pipe := range n.pipes {
		pipe.Close()
	}
	n.pipes = nil
}

// silence makes all channels lose everything, without a word to either end.
func (n *network) silence(t *testing.T) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, pipe := range n.pipes {
		testkit.NoError(t, pipe.Configure(netsim.Config{Loss: 1}))
	}
}

func (n *network) Accept(ctx context.Context) (transport.Channel, error) {
	select {
	case channel := <-n.incoming:
		return channel, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (n *network) Addr() net.Addr { return &net.UDPAddr{} }

func (n *network) Close() error { return nil }

func (n *network) join(t *testing.T, listener *Listener, config Config) (server, client *Session) {
	t.Helper()
	client, err := Dial(testkit.Context(t), n.dial, config)
	testkit.NoError(t, err)
	testkit.Own(t, client)
	server, err = listener.Accept(testkit.Context(t))
	testkit.NoError(t, err)
	return server, client
}

// greet says a greeting by hand, and returns the channel with the server's answer.
func (n *network) greet(t *testing.T, hello greeting) (transport.Channel, answer) {
	t.Helper()
	channel := testkit.Must(n.dial(testkit.Context(t)))
	reply, err := exchange(testkit.Context(t), channel, hello)
	testkit.NoError(t, err)
	return channel, reply
}

func wantMessage(t *testing.T, s *Session, want string) {
	t.Helper()
	message, err := s.Receive(testkit.Context(t))
	if err != nil || string(message.Bytes) != want {
		t.Fatalf("received %q, %v; want %q", message.Bytes, err, want)
	}
}

func wantNoNewPlayer(t *testing.T, listener *Listener) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	if _, err := listener.Accept(ctx); err == nil {
		t.Fatal("Accept yielded another player")
	}
}
