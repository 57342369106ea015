package runner_test

import (
	"bytes"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/runner"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// end is a Runner whose router passes packets to the other end.
type end struct {
	*runner.Runner
	received chan string
	// losing makes the router drop what it should send, and lost counts that.
	losing atomic.Bool
	lost   atomic.Int32
}

func pair(t *testing.T, serverConfig runner.Config) (server, client *end) {
	server = &end{received: make(chan string, 1000)}
	client = &end{received: make(chan string, 1000)}
	ready := make(chan struct{})
	route := func(config runner.Config, from, to *end) runner.Config {
		config.Receive = func(m deltamw.Message) { from.received <- string(m.Bytes) }
		config.Send = func(packet deltamw.Packet) error {
			<-ready
			if from.losing.Load() {
				from.lost.Add(1)
			} else {
				_ = to.Handle(packet)
			}
			return nil
		}
		return config
	}
	server.Runner = testkit.Must(runner.Server(route(serverConfig, server, client)))
	client.Runner = testkit.Must(runner.Client(route(runner.Config{}, client, server)))
	close(ready)
	t.Cleanup(server.Close)
	t.Cleanup(client.Close)
	return server, client
}

func (e *end) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-e.received:
		if got != want {
			t.Fatalf("received %q, want %q", got, want)
		}
	case <-time.After(testkit.Patience):
		t.Fatalf("%q has not come", want)
	}
}

func TestMessagesFlowBothWaysInOrder(t *testing.T) {
	server, client := pair(t, runner.Config{})
	for i := range 200 {
		text := []byte(strconv.Itoa(i))
		testkit.NoError(t, server.Send(1, text), client.Send(1, text))
	}
	for i := range 200 {
		server.expect(t, strconv.Itoa(i))
		client.expect(t, strconv.Itoa(i))
	}
}

func TestTheTimersRunWithoutTheGame(t *testing.T) {
	server, client := pair(t, runner.Config{})
	testkit.NoError(t, client.Send(1, []byte("login")))
	server.expect(t, "login")
	server.losing.Store(true)
	testkit.NoError(t, server.Publish(0, 1, []byte("door=open")))
	testkit.Eventually(t, "a repeat", func() bool { return server.lost.Load() >= 2 })
	server.losing.Store(false)
	client.expect(t, "door=open")
}

func TestAnOldClientGetsOnlyTheFallback(t *testing.T) {
	var plain []string
	server := testkit.Must(runner.Server(runner.Config{
		Send: func(packet deltamw.Packet) error {
			t.Errorf("an old client is sent %x", packet.Bytes)
			return nil
		},
		Fallback: func(m deltamw.Message) error {
			plain = append(plain, m.Delivery.String()+" "+string(m.Bytes))
			return nil
		},
	}))
	testkit.NoError(t, server.Publish(0, 1, []byte("a")), server.Post(1, 1, []byte("b")), server.Send(2, []byte("c")))
	server.Close()
	if len(plain) != 3 || plain[0] != "Latest a" || plain[1] != "Arrival b" || plain[2] != "Every c" {
		t.Errorf("the fallback got %q", plain)
	}
	testkit.WantError(t, server.Send(2, nil), deltamw.ErrClosed)
}

func TestTheFallbackOutlastsSilenceAtBothEnds(t *testing.T) {
	var plain atomic.Int32
	config := runner.Config{
		Endpoint: deltamw.Config{Limits: deltamw.Limits{Silence: 2 * time.Second}},
		Send:     func(deltamw.Packet) error { return nil },
		Fallback: func(deltamw.Message) error {
			plain.Add(1)
			return nil
		},
	}
	server := testkit.Must(runner.Server(config))
	defer server.Close()
	client := testkit.Must(runner.Client(config))
	<-client.Done()
	testkit.WantError(t, client.Err(), deltamw.ErrPeerGone)
	testkit.NoError(t, server.Err(), server.Send(1, []byte("to an old client")), client.Send(1, []byte("to an old server")))
	client.Close()
	testkit.WantError(t, client.Send(1, nil), deltamw.ErrClosed)
	if plain.Load() != 2 {
		t.Errorf("the fallback got %d messages", plain.Load())
	}
}

func TestNothingFallsBackAfterTheHandshake(t *testing.T) {
	server, client := pair(t, runner.Config{Fallback: func(deltamw.Message) error { return errors.New("it fell back") }})
	testkit.NoError(t, client.Send(1, []byte("login")))
	server.expect(t, "login")
	testkit.NoError(t, server.Send(1, []byte("welcome")))
	client.expect(t, "welcome")
}

func TestAMeterSeesTheMessagesAndThePackets(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{})
	server, client := pair(t, runner.Config{Meter: meter})
	testkit.NoError(t, client.Send(1, make([]byte, 1000)))
	server.expect(t, string(make([]byte, 1000)))
	if got := meter.Report().Received; got.Streams["1"].Bytes != 1000 || got.Plain.Bytes < 1000 || got.Wire.Datagrams < 2 {
		t.Errorf("it has received %+v", got)
	}
}

func TestCloseSendsWhatIsReadyAndTellsThePeer(t *testing.T) {
	server, client := pair(t, runner.Config{})
	testkit.NoError(t, client.Send(1, []byte("login")))
	server.expect(t, "login")
	testkit.NoError(t, client.Send(1, []byte("bye")))
	client.Close()
	server.expect(t, "bye")
	<-server.Done()
	testkit.WantError(t, server.Err(), deltamw.ErrPeerClosed)
}

func TestAFailedSendEndsTheRunnerWithItsCause(t *testing.T) {
	client := testkit.Must(runner.Client(runner.Config{Send: func(deltamw.Packet) error { return bytes.ErrTooLarge }}))
	<-client.Done()
	testkit.WantError(t, client.Send(1, nil), bytes.ErrTooLarge)
	testkit.WantError(t, client.Err(), deltamw.ErrClosed)

	_, err := runner.Server(runner.Config{})
	testkit.WantError(t, err, deltamw.ErrConfig, "Send")
}

func TestCloseReturnsWhileTheGameKeepsTheRunnerBusy(t *testing.T) {
	var server, client *runner.Runner
	var flooding atomic.Bool
	ready := make(chan struct{})
	server = testkit.Must(runner.Server(runner.Config{Send: func(packet deltamw.Packet) error {
		<-ready
		_ = client.Handle(packet)
		if flooding.Load() {
			// This stands for a game that posts faster than its connection sends.
			_ = server.Post(1, 0, nil)
		}
		return nil
	}}))
	client = testkit.Must(runner.Client(runner.Config{Send: func(packet deltamw.Packet) error {
		<-ready
		_ = server.Handle(packet)
		return nil
	}}))
	close(ready)
	defer client.Close()
	testkit.Eventually(t, "the handshake", server.Endpoint().Connected)
	flooding.Store(true)
	defer flooding.Store(false)
	testkit.NoError(t, server.Post(1, 0, nil))
	go server.Close()
	select {
	case <-server.Done():
	case <-time.After(testkit.Patience):
		t.Error("Close has not returned")
	}
}
