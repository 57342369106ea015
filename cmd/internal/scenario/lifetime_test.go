package scenario

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestThreeMessagesBackToBackArriveAsThree(t *testing.T) {
	t.Parallel()
	eachLink(t, func(t *testing.T, open link) {
		e := open(t)
		server, client := e.join(t, deltamw.Limits{}, netsim.Config{Seed: 17, Loss: 0.05, Reorder: 0.1, Duplicate: 0.05})
		if e.server.Limits().Reliable == 0 {
			if err := server.Send(1, []byte{1}); !errors.Is(err, transport.ErrNoLane) {
				t.Errorf("without a reliable lane, Send gave %v", err)
			}
			return
		}
		sizes := []int{1, 1400, 60_000}
		for _, size := range sizes {
			check(t, server.Send(1, noise(size, size)))
		}
		for _, size := range sizes {
			got, err := client.Receive(patient(t))
			if err != nil || !bytes.Equal(got.Bytes, noise(size, size)) {
				t.Fatalf("got %d bytes and %v, want the message of %d", len(got.Bytes), err, size)
			}
		}
		check(t, server.Flush(patient(t)))
		if got := client.Stats().Installed; got != 3 {
			t.Errorf("%d messages arrived", got)
		}
	})
}

func giveBaseline(t *testing.T, server *deltamw.Conn) error {
	const size = 10_000
	err := errors.Join(server.Publish(worldStream, 1, noise(1, size)), server.Flush(patient(t)))
	if held := server.Stats().Memory; held < size && server.Err() == nil {
		t.Errorf("the server holds %d bytes, less than its baseline", held)
	}
	return errors.Join(err, server.Err())
}

// abandon returns a server whose client has a baseline, and whose link is cut. The
// adapters' own timeouts are long here, so it is Limits.Silence that will notice.
// If the machine is too busy to get that far within it, a longer one is tried.
func abandon(t *testing.T, open link) *deltamw.Conn {
	for silence := 2 * time.Second; ; silence *= 2 {
		e := open(t)
		server := wrap(t, e.server, deltamw.Limits{Silence: silence})
		wrap(t, e.client, deltamw.Limits{Silence: patience})
		if err := giveBaseline(t, server); !errors.Is(err, deltamw.ErrPeerGone) || silence > patience/4 {
			check(t, err)
			check(t, e.relay.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1}))
			return server
		}
	}
}

func TestClosedAndAbandonedClientsAreGoneAndFreed(t *testing.T) {
	before := goleak.IgnoreCurrent()
	eachLink(t, func(t *testing.T, open link) {
		ofCloses, closes := open(t).join(t, deltamw.Limits{}, netsim.Config{})
		check(t, giveBaseline(t, ofCloses))
		check(t, closes.Close())
		ofVanishes := abandon(t, open)

		for server, want := range map[*deltamw.Conn]error{ofCloses: deltamw.ErrPeerClosed, ofVanishes: deltamw.ErrPeerGone} {
			select {
			case <-server.Done():
			case <-patient(t).Done():
			}
			err, held := server.Err(), server.Stats().Memory
			if !errors.Is(err, want) || held != 0 {
				t.Errorf("got %v with %d bytes held, want %v and none", err, held, want)
			}
		}
	})
	leaks := func() error {
		return goleak.Find(before,
			goleak.IgnoreAnyFunction("github.com/xtaci/kcp-go/v5.(*TimedSched).run"),
			goleak.IgnoreAnyFunction("github.com/xtaci/kcp-go/v5.postProcessWorker"))
	}
	for start := time.Now(); leaks() != nil; {
		if time.Since(start) > patience {
			t.Fatal(leaks())
		}
	}
}

// To a server, a client that never hears it is the same as a forged address.
func TestAnAddressThatDoesNotReceiveGetsFewerBytesAndNoConnection(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, name := range []string{"kcp2k", "enet", "quic"} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				listener := own(t, testkit.Must(services[name].listen()))
				relay := own(t, testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{})))
				check(t, relay.Configure(netsim.Config{}, netsim.Config{Loss: 1}))
				ctx, cancel := context.WithCancel(t.Context())
				var dialling sync.WaitGroup
				defer dialling.Wait()
				defer cancel()
				for range 5 {
					dialling.Go(func() { _, _ = services[name].dial(ctx, relay.Addr().String()) })
				}
				testkit.Eventually(t, "the clients have tried again", func() bool { return relay.Stats().Down.Sent >= 15 })
				if s := relay.Stats(); s.Down.SentBytes > s.Up.SentBytes {
					t.Errorf("%d bytes were answered with %d", s.Up.SentBytes, s.Down.SentBytes)
				}
				brief, stop := context.WithTimeout(ctx, frame)
				defer stop()
				if _, err := listener.Accept(brief); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Accept gave %v", err)
				}
			})
		})
	}
	all.Wait()
}
