package resume

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// air is a listener in memory. What an outage touches never works again, as after a change of address.
type air struct {
	faults   netsim.Config
	incoming chan transport.Channel

	mu     sync.Mutex
	pipes  []*netsim.Pipe
	outage bool
	dials  int
}

func (a *air) dial(ctx context.Context) (transport.Channel, error) {
	a.mu.Lock()
	a.dials++
	outage := a.outage
	server, client, err := netsim.NewPipe(transport.Limits{Reliable: 1200, Unreliable: 1200}, a.faults)
	a.pipes = append(a.pipes, server, client)
	a.mu.Unlock()
	if outage {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	time.Sleep(2 * a.faults.Delay)
	a.incoming <- server
	return client, err
}

func (a *air) setOutage(t *testing.T, outage bool) (dials int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outage = outage
	for _, pipe := range a.pipes {
		testkit.NoError(t, pipe.Configure(netsim.Config{Loss: 1}))
	}
	return a.dials
}

func (a *air) Accept(ctx context.Context) (transport.Channel, error) {
	select {
	case channel := <-a.incoming:
		return channel, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *air) Addr() net.Addr { return nil }
func (a *air) Close() error   { return nil }

func onAir(t *testing.T, faults netsim.Config) (a *air, listener *session.Listener, server, client *session.Session) {
	a = &air{faults: faults, incoming: make(chan transport.Channel, 64)}
	listener = testkit.Own(t, testkit.Must(session.Listen(a, session.Config{})))
	client = testkit.Own(t, testkit.Must(session.Dial(t.Context(), a.dial, session.Config{})))
	return a, listener, testkit.Must(listener.Accept(t.Context())), client
}

func TestTheDefaultsNoticeABreakAndRecoverInTime(t *testing.T) {
	for _, outage := range []time.Duration{3 * time.Second, 4300 * time.Millisecond, 9100 * time.Millisecond, 45 * time.Second, 55 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			a, _, server, client := onAir(t, netsim.Config{Delay: 100 * time.Millisecond})
			go func() { _ = echo(t.Context(), client) }()
			m := play(t, server)
			m.catchUp(t)

			a.setOutage(t, true)
			time.Sleep(3 * time.Second)
			if server.Connected() || client.Connected() {
				t.Error("the break has not been noticed within 3 s")
			}
			time.Sleep(outage - 3*time.Second)
			if dials := a.setOutage(t, false); dials > 2+int(outage.Seconds()) {
				t.Errorf("%d dials in %v", dials, outage)
			}
			if took := m.catchUp(t); took > 4*time.Second {
				t.Errorf("after %v the state took %v to be current", outage, took)
			}
		})
	}
}

func TestBothEndsGiveUpAfterTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, listener, server, client := onAir(t, netsim.Config{})
		a.setOutage(t, true)
		start := time.Now()
		for _, end := range []*session.Session{server, client} {
			_, err := end.Receive(t.Context())
			testkit.WantError(t, err, deltamw.ErrPeerGone)
			if waited := time.Since(start); waited < 59*time.Second || waited > 64*time.Second {
				t.Errorf("the session ended after %v", waited)
			}
		}
		server.Close()
		if stats := listener.Stats(); stats.Sessions != 0 || stats.Breaks != 1 || stats.Expired != 1 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestAnIdleLinkWithLossDoesNotBreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, _, _ := onAir(t, netsim.Config{Delay: 50 * time.Millisecond, Loss: 0.05})
		time.Sleep(10 * time.Minute)
		if stats := listener.Stats(); stats.Breaks+stats.Resumed != 0 || stats.Sessions != 1 {
			t.Errorf("stats are %+v", stats)
		}
	})
}
