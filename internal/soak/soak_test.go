package soak

import (
	"context"
	"flag"
	"hash/maphash"
	"runtime"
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
	// views maps each client's name to the *ledger of its views.
	views                   sync.Map
	names                   atomic.Uint64
	checked, visits, vanish atomic.Int64
}

type usage struct{ heap, goroutines float64 }

func measure() usage {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return usage{float64(stats.HeapAlloc), float64(runtime.NumGoroutine())}
}

func mean(all []usage) (m usage) {
	for _, u := range all {
		m.heap += u.heap / float64(len(all))
		m.goroutines += u.goroutines / float64(len(all))
	}
	return m
}

func TestARoomOnLossyKCPStaysExactAndFlat(t *testing.T) {
	defer wantNoGoroutines(t, goleak.IgnoreCurrent())
	m := &match{t: t}
	s := startServer(m)
	defer s.stop()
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
	for i := 1; i <= samples && !t.Failed(); i++ {
		if time.Sleep(*duration / samples); judged {
			history = append(history, measure())
			if u := history[i-1]; i%(samples/10) == 0 {
				t.Logf("%v: %d members, %.1f MB, %.0f goroutines", *duration/samples*time.Duration(i), s.room.Len(), u.heap/1e6, u.goroutines)
			}
		}
	}
	for start := time.Now(); m.visits.Load() < int64(*clients) && !t.Failed(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Errorf("only %d visits have ended", m.visits.Load())
		}
	}
	t.Logf("%d ticks, %d states checked, %d visits of which %d ended without a goodbye", s.ticks.Load(), m.checked.Load(), m.visits.Load(), m.vanish.Load())
	if judged && !t.Failed() {
		early, late := mean(history[samples/4:samples/2]), mean(history[samples*3/4:])
		t.Logf("second quarter: %.1f MB, %.0f goroutines; last quarter: %.1f MB, %.0f goroutines", early.heap/1e6, early.goroutines, late.heap/1e6, late.goroutines)
		if late.heap > 1.05*early.heap || late.goroutines > 1.05*early.goroutines {
			t.Error("that is more than 5% of growth")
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

// must is for setting up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
