package scenario

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const roundTrip = 100 * time.Millisecond

// sendChangeLists sends a recording of changed entities with Send over lossy
// KCP, whose link dies in the middle and is replaced 20 ticks later.
func sendChangeLists(t testing.TB, tick time.Duration) deltamw.Stats {
	lists := testkit.Must(trace.Load(testenv.Data(t, "traces", "dirty-ddnet-crowd.trace.zst"))).States()
	faults := netsim.Config{Seed: 3, Loss: 0.05, Delay: roundTrip / 2}
	first := links["kcp"](t)
	second := links["kcp"](t)
	check(t, second.relay.Configure(faults, faults))
	server, client := first.join(t, deltamw.Limits{Silence: patience}, faults)

	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		for n, list := range lists {
			err := server.SendContext(t.Context(), worldStream, list)
			switch dead := (netsim.Config{Loss: 1}); n {
			case len(lists) / 2:
				err = errors.Join(err, first.relay.Configure(dead, dead))
			case len(lists)/2 + 20:
				err = errors.Join(err, server.Reattach(second.server), client.Reattach(second.client))
			}
			if err != nil {
				t.Error(err)
				return
			}
			time.Sleep(tick)
		}
	})
	for n, want := range lists {
		if got := testkit.Must(client.Receive(patient(t))); !bytes.Equal(got.Bytes, want) {
			t.Fatalf("message %d is not the one sent", n)
		}
	}
	return server.Stats()
}

func TestChangeListsArriveWholeAndInOrderAcrossLossAndAReattach(t *testing.T) {
	t.Parallel()
	if stats := sendChangeLists(t, 2*time.Millisecond); stats.Retries == 0 || stats.Resyncs.Total() > 0 {
		t.Errorf("%d messages were sent again, with %d resyncs", stats.Retries, stats.Resyncs.Total())
	}
}

func BenchmarkChangeLists(b *testing.B) {
	for b.Loop() {
		stats := sendChangeLists(b, 40*time.Millisecond)
		b.ReportMetric(float64(stats.SentBytes)/float64(stats.PublishedBytes), "sent/raw")
	}
}

// publishEachFrame changes a little of state in each frame, until stop is called.
func publishEachFrame(t testing.TB, server *deltamw.Conn, state []byte) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var publisher sync.WaitGroup
	publisher.Go(func() {
		ticker := time.NewTicker(time.Second / 60)
		defer ticker.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			for i := range 8 {
				state[(n*131+i*977)%len(state)]++
			}
			if err := server.Publish(worldStream, clock(), state); err != nil {
				t.Error(err)
				return
			}
			<-ticker.C
		}
	})
	return func() {
		cancel()
		publisher.Wait()
	}
}

var started = time.Now()

// clock is the tick of publishEachFrame: the time in milliseconds.
func clock() uint32 { return uint32(time.Since(started).Milliseconds()) }

// BenchmarkLargeJoin reports the medians of 100 joins with an incompressible state at 20% loss.
func BenchmarkLargeJoin(b *testing.B) {
	const seeds, atOnce, size = 100, 5, 60_000
	for b.Loop() {
		seconds, ratios := make([]float64, seeds), make([]float64, seeds)
		for first := 0; first < seeds; first += atOnce {
			var joins sync.WaitGroup
			for seed := first; seed < first+atOnce; seed++ {
				server, client := links["udp"](b).join(b, deltamw.Limits{}, netsim.Config{Seed: uint64(seed), Loss: 0.2, Delay: roundTrip / 2})
				joins.Go(func() {
					defer server.Close()
					defer client.Close()
					began := time.Now()
					defer publishEachFrame(b, server, noise(seed, size))()
					testkit.Must(client.Receive(patient(b)))
					seconds[seed] = time.Since(began).Seconds()
					ratios[seed] = float64(server.Stats().SentBytes) / size
				})
			}
			joins.Wait()
		}
		slices.Sort(seconds)
		slices.Sort(ratios)
		b.ReportMetric(seconds[seeds/2], "median-s")
		b.ReportMetric(seconds[seeds-1], "worst-s")
		b.ReportMetric(ratios[seeds/2], "median-sent/size")
	}
}

// BenchmarkOutage reports how long after an outage of 8 s the receiver has a
// state that was published after it, for the slowest of several connections.
func BenchmarkOutage(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(links)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				waits := make([]time.Duration, 8)
				var all sync.WaitGroup
				for i := range waits {
					e := links[name](b)
					all.Go(func() { waits[i] = outage(b, e, time.Duration(i)*137*time.Millisecond) })
				}
				all.Wait()
				b.ReportMetric(slices.Max(waits).Seconds(), "worst-s")
			}
		})
	}
}

func outage(b *testing.B, e ends, offset time.Duration) time.Duration {
	healthy, dead := netsim.Config{Delay: roundTrip / 2}, netsim.Config{Loss: 1}
	server, client := e.join(b, deltamw.Limits{}, healthy)
	defer publishEachFrame(b, server, noise(0, 1000))()
	time.Sleep(2*time.Second + offset)
	check(b, e.relay.Configure(dead, dead))
	time.Sleep(8 * time.Second)
	check(b, e.relay.Configure(healthy, healthy))
	for healed := clock(); ; {
		m, err := client.Receive(patient(b))
		if err != nil {
			b.Error(err)
		}
		if err != nil || m.Tick >= healed {
			return time.Duration(clock()-healed) * time.Millisecond
		}
	}
}
