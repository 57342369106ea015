package session

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestNoMessageIsLostOrDoubledAcrossBreaks(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	n.faults = netsim.Config{Delay: time.Millisecond, Loss: 0.1, Duplicate: 0.1}
	server, client := n.join(t, listener, steady)
	const rounds, each = 3, 50
	for round := range rounds {
		for i := range each {
			text := []byte(strconv.Itoa(round*each + i))
			testkit.NoError(t, server.Send(1, text), client.Send(1, text))
			if i == each/2 {
				n.cut(false)
			}
		}
		for i := range each {
			wantMessage(t, client, strconv.Itoa(round*each+i))
			wantMessage(t, server, strconv.Itoa(round*each+i))
		}
	}
	wantNoNewPlayer(t, listener)
	testkit.Eventually(t, "each return to be counted", func() bool { return listener.Stats().Resumed == rounds })
}

func TestSilenceIsABreak(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	causes := make(chan error, 1)
	var resumes atomic.Int32
	config := steady
	config.IdleTimeout = 200 * time.Millisecond
	config.OnResume = func(*Session) { resumes.Add(1) }
	config.OnBreak = func(_ *Session, cause error) {
		select {
		case causes <- cause:
		default:
		}
	}
	server, client := n.join(t, listener, config)
	n.silence(t)
	testkit.NoError(t, server.Publish(0, 1, []byte("door=open")))
	wantMessage(t, client, "door=open")
	testkit.WantError(t, <-causes, nil, "silent")
	testkit.Eventually(t, "OnResume", func() bool { return resumes.Load() > 0 })
}

func TestBareDatagramsWithEveryFaultCarryASession(t *testing.T) {
	n, listener := serve(t, transport.Limits{Unreliable: 1200}, steady)
	n.faults = netsim.Config{Loss: 0.2, Duplicate: 0.3, Reorder: 0.2, Corrupt: 0.05}
	server, client := n.join(t, listener, steady)
	for tick := range uint32(2) {
		n.cut(false)
		testkit.NoError(t, server.Publish(0, tick, fmt.Append(nil, tick)))
		wantMessage(t, client, fmt.Sprint(tick))
	}
	wantNoNewPlayer(t, listener)
}

func TestAQuitIsNoBreak(t *testing.T) {
	for _, quitter := range []string{"client", "server", "listener"} {
		t.Run(quitter, func(t *testing.T) {
			config := steady
			config.OnBreak = func(_ *Session, cause error) { t.Errorf("a break: %v", cause) }
			n, listener := serve(t, bothLanes, config)
			server, client := n.join(t, listener, config)
			left := client
			switch quitter {
			case "client":
				left = server
				client.Close()
			case "server":
				server.Close()
			default:
				listener.Close()
			}
			_, err := left.Receive(testkit.Context(t))
			testkit.WantError(t, err, deltamw.ErrPeerClosed)
			testkit.Eventually(t, "the seat to be free", func() bool { return listener.Stats().Sessions == 0 })
		})
	}
}

func TestAKickedClientLearnsWhyAndStaysAway(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	server, client := n.join(t, listener, steady)
	testkit.NoError(t, server.CloseWith("banned"))
	_, err := client.Receive(testkit.Context(t))
	if closed, ok := testkit.AsType[*deltamw.CloseError](err); !ok || closed.Reason != "banned" {
		t.Errorf("the client got %v", err)
	}
	wantNoNewPlayer(t, listener)
}

func TestAMeterFollowsASessionAcrossBreaks(t *testing.T) {
	config := steady
	config.Meter = traffic.NewMeter(traffic.Config{})
	n, listener := serve(t, bothLanes, config)
	server, client := n.join(t, listener, steady)
	n.cut(false)
	testkit.NoError(t, client.Send(4, testkit.Noise(1, 5000)))
	wantMessage(t, server, string(testkit.Noise(1, 5000)))
	if got := server.Traffic().Received; got.Wire.Bytes < 5000 || got.Streams["4"].Bytes != 5000 {
		t.Errorf("it has received %+v", got)
	}
}

func TestAClientIsRefusedOnceItsSessionHasEnded(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	server, client := n.join(t, listener, steady)
	n.cut(true)
	testkit.Eventually(t, "the break", func() bool { return !server.Connected() && !client.Connected() })
	server.Close()
	n.cut(false)
	_, err := client.Receive(testkit.Context(t))
	testkit.WantError(t, err, ErrRefused)
	testkit.WantError(t, client.Err(), deltamw.ErrClosed, "does not know")
	wantNoNewPlayer(t, listener)
}

// deafened is a client's channel that breaks between the answer and its first packet.
type deafened struct {
	transport.Channel
	sent atomic.Int32
}

func (d *deafened) Send(lane transport.Lane, message []byte) error {
	if d.sent.Add(1) > 1 {
		d.Close()
	}
	return d.Channel.Send(lane, message)
}

func TestABreakBeforeTheFirstPacketMakesOneSession(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	var dials atomic.Int32
	dial := func(ctx context.Context) (transport.Channel, error) {
		channel, err := n.dial(ctx)
		if dials.Add(1) == 1 {
			channel = &deafened{Channel: channel}
		}
		return channel, err
	}
	client := testkit.Own(t, testkit.Must(Dial(testkit.Context(t), dial, steady)))
	testkit.NoError(t, client.Send(1, []byte("login")))
	wantMessage(t, testkit.Must(listener.Accept(testkit.Context(t))), "login")
	wantNoNewPlayer(t, listener)
}

func TestAFullServerRefusesOnlyNewClients(t *testing.T) {
	config := steady
	config.MaxSessions = 1
	n, listener := serve(t, bothLanes, config)
	server, client := n.join(t, listener, steady)
	_, err := Dial(testkit.Context(t), n.dial, steady)
	testkit.WantError(t, err, ErrFull)
	n.cut(false)
	testkit.NoError(t, client.Send(1, []byte("still here")))
	wantMessage(t, server, "still here")
}

func TestDialSaysWhyItFailed(t *testing.T) {
	n := &network{lanes: bothLanes, incoming: make(chan transport.Channel, 64), down: true}
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	_, err := Dial(ctx, n.dial, Config{})
	testkit.WantError(t, err, context.DeadlineExceeded, "the network is down")

	plain := func(context.Context) (transport.Channel, error) {
		server, client, err := netsim.NewPipe(bothLanes, netsim.Config{})
		testkit.Own(t, testkit.Must(deltamw.Wrap(server, deltamw.Config{})))
		return client, err
	}
	_, err = Dial(testkit.Context(t), plain, Config{})
	testkit.WantError(t, err, ErrNotSession)
}

func TestAStrayDatagramDoesNotEndADial(t *testing.T) {
	n, listener := serve(t, transport.Limits{Unreliable: 1200}, steady)
	noisy := func(context.Context) (transport.Channel, error) {
		server, client, err := netsim.NewPipe(n.lanes, netsim.Config{})
		if err != nil {
			return nil, err
		}
		err = server.Send(transport.Unreliable, []byte("cut short"))
		n.incoming <- server
		return client, err
	}
	client := testkit.Own(t, testkit.Must(Dial(testkit.Context(t), noisy, steady)))
	server := testkit.Own(t, testkit.Must(listener.Accept(testkit.Context(t))))
	testkit.NoError(t, server.Publish(0, 0, []byte("welcome")))
	wantMessage(t, client, "welcome")
}

func TestDialNamesADatagramServerWithoutSessions(t *testing.T) {
	plain := func(context.Context) (transport.Channel, error) {
		server, client, err := netsim.NewPipe(transport.Limits{Unreliable: 1200}, netsim.Config{})
		testkit.Own(t, testkit.Must(deltamw.Wrap(server, deltamw.Config{})))
		return client, err
	}
	_, err := Dial(testkit.Context(t), plain, Config{})
	testkit.WantError(t, err, ErrNotSession)
}

func TestNonsenseInAConfigIsNamed(t *testing.T) {
	for field, config := range map[string]Config{
		"Window":         {Window: time.Second},
		"IdleTimeout":    {IdleTimeout: time.Minute},
		"MaxSessions":    {MaxSessions: -1},
		"Limits.Streams": {Conn: deltamw.Config{Limits: deltamw.Limits{Streams: -1}}},
	} {
		_, err := Listen(new(network), config)
		testkit.WantError(t, err, deltamw.ErrConfig, field)
		_, err = Dial(testkit.Context(t), new(network).dial, config)
		testkit.WantError(t, err, deltamw.ErrConfig, field)
	}
}
