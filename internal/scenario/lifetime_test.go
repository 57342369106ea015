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
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestS17ThreeMessagesBackToBackArriveAsThree(t *testing.T) {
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

func TestS19ClosedAndAbandonedClientsAreGoneAndFreed(t *testing.T) {
	before := goleak.IgnoreCurrent()
	eachLink(t, func(t *testing.T, open link) {
		// The adapters' own timeouts are a minute here, so it is Silence that notices.
		limits, abandoned := deltamw.Limits{Silence: 3 * time.Second}, open(t)
		ofCloses, closes := open(t).join(t, limits, netsim.Config{})
		ofVanishes, _ := abandoned.join(t, limits, netsim.Config{})
		for _, server := range []*deltamw.Conn{ofCloses, ofVanishes} {
			check(t, server.Publish(1, 1, noise(1, 10_000)))
			check(t, server.Flush(patient(t)))
			if held := server.Stats().Memory; held < 10_000 {
				t.Fatalf("the server holds %d bytes, less than its baseline", held)
			}
		}
		check(t, abandoned.relay.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1}))
		check(t, closes.Close())

		for server, want := range map[*deltamw.Conn]error{ofCloses: deltamw.ErrPeerClosed, ofVanishes: deltamw.ErrPeerGone} {
			select {
			case <-server.Done():
			case <-patient(t).Done():
			}
			if err, held := server.Err(), server.Stats().Memory; !errors.Is(err, want) || held != 0 {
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
				listener := own(t, must(services[name].listen()))
				relay := own(t, must(netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{})))
				check(t, relay.Configure(netsim.Config{}, netsim.Config{Loss: 1}))
				ctx, cancel := context.WithCancel(t.Context())
				var dialling sync.WaitGroup
				defer dialling.Wait()
				defer cancel()
				for range 5 {
					dialling.Go(func() { _, _ = services[name].dial(ctx, relay.Addr().String()) })
				}
				eventually(t, "the clients have tried again", func() bool { return relay.Stats().Down.Sent >= 15 })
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
