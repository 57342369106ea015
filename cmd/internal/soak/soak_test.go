package soak

import (
	"context"
	"flag"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

var (
	clients  = flag.Int("clients", 10, "clients at any one time")
	duration = flag.Duration("duration", 3*time.Second, "how long to play; from two minutes on, heap and goroutines must be flat")
)

const (
	commonStream deltamw.StreamID = iota + 1
	viewStream
	nameStream

	loopback = "127.0.0.1:0"
	// patience is far more than anything takes, even on an overloaded machine.
	patience = time.Minute
	samples  = 120
)

var config = deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{viewStream: {fields.New(demoworld.Schema())}}}

// ledger has the hash of each recent tick's state.
type ledger [2048]atomic.Uint64

var hashSeed = maphash.MakeSeed()

func (l *ledger) note(tick uint32, state []byte) {
	l[int(tick)%len(l)].Store(maphash.Bytes(hashSeed, state))
}

func (l *ledger) has(tick uint32, state []byte) bool {
	return l[int(tick)%len(l)].Load() == maphash.Bytes(hashSeed, state)
}

// match is what the server and the clients have in common.
type match struct {
	t      *testing.T
	common ledger
	// views maps each client's name to the *ledger of its states.
	views                   sync.Map
	names                   atomic.Uint64
	checked, visits, vanish atomic.Int64
}

type usage struct{ heap, goroutines float64 }

func measure() usage {
	runtime.GC()
	runtime.GC() // The pools outlast one collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return usage{float64(stats.HeapAlloc), float64(runtime.NumGoroutine())}
}

// floor returns the lower quartile. Half of the heap is snapshots in flight,
// which swell whenever the machine is busy, but only a leak raises the floor.
func floor(all []usage) usage {
	var heap, goroutines []float64
	for _, u := range all {
		heap = append(heap, u.heap)
		goroutines = append(goroutines, u.goroutines)
	}
	slices.Sort(heap)
	slices.Sort(goroutines)
	return usage{heap[len(all)/4], goroutines[len(all)/4]}
}

func (u usage) String() string {
	return fmt.Sprintf("%.1f MB and %.0f goroutines", u.heap/1e6, u.goroutines)
}

func TestARoomOnLossyKCPStaysExactAndFlat(t *testing.T) {
	defer wantNoGoroutines(t, goleak.IgnoreCurrent())
	m := &match{t: t}
	s := startServer(m)
	defer s.stop()
	empty := measure()
	ctx, stop := context.WithCancel(t.Context())
	var players sync.WaitGroup
	defer players.Wait()
	defer stop()
	for seat := range *clients {
		players.Go(func() { m.comeAndGo(ctx, s, seat) })
	}

	// Shorter runs end before the first clients that vanished are gone.
	judged := *duration >= 2*time.Minute
	var history []usage
	start := time.Now()
	for i := 1; i <= samples && !t.Failed(); i++ {
		time.Sleep(time.Until(start.Add(*duration / samples * time.Duration(i))))
		if judged {
			history = append(history, measure())
			if i%(samples/10) == 0 {
				t.Logf("%v: %d members, %v", time.Since(start).Round(time.Second), s.members(), history[i-1])
			}
		}
	}
	eventually(t, "each seat has had a visit", func() bool { return m.visits.Load() >= int64(*clients) })
	t.Logf("%d ticks, %d states checked, %d visits of which %d ended without a goodbye", s.ticks.Load(), m.checked.Load(), m.visits.Load(), m.vanish.Load())
	if !judged || t.Failed() {
		return
	}
	early := floor(history[samples/4 : samples/2])
	late := floor(history[samples*3/4:])
	t.Logf("second quarter: %v; last quarter: %v", early, late)
	if late.heap > 1.05*early.heap || late.goroutines > 1.05*early.goroutines {
		t.Error("that is more than 5% of growth")
	}

	stop()
	players.Wait()
	// Tables that have grown for the crowd may stay.
	var after usage
	eventually(t, "the running server is back to its size without clients", func() bool {
		time.Sleep(time.Second)
		after = measure()
		return s.members() == 0 && after.heap < empty.heap+2e6
	})
	t.Logf("before the first client: %v; after the last: %v", empty, after)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !t.Failed() && !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Errorf("gave up waiting until %s", what)
		}
	}
}

func wantNoGoroutines(t *testing.T, before goleak.Option) {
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
