package netsim_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/transport/netsim"
)

const ms = time.Millisecond

func ExampleLink() {
	link, _ := netsim.NewLink(netsim.Config{Seed: 1, Delay: 50 * time.Millisecond})
	start := time.Unix(0, 0)
	link.Send(start, []byte("hello"))
	due, _ := link.Deadline()
	msg, _ := link.Receive(due)
	fmt.Println(string(msg), "after", due.Sub(start))
	// Output: hello after 50ms
}

type arrival struct {
	n  uint64
	at time.Duration
}

// run sends the numbers below count as 8 bytes each, one per millisecond.
func run(t *testing.T, cfg netsim.Config, count int) ([]arrival, netsim.Stats) {
	t.Helper()
	link, err := netsim.NewLink(cfg)
	if err != nil {
		t.Fatal(err)
	}
	start := time.Unix(1000, 0)
	for n := range count {
		link.Send(start.Add(time.Duration(n)*ms), binary.BigEndian.AppendUint64(nil, uint64(n)))
	}
	var got []arrival
	for due, ok := link.Deadline(); ok; due, ok = link.Deadline() {
		if _, early := link.Receive(due.Add(-1)); early {
			t.Fatal("a message arrived before its deadline")
		}
		msg, _ := link.Receive(due)
		got = append(got, arrival{binary.BigEndian.Uint64(msg), due.Sub(start)})
	}
	s := link.Stats()
	if s.Delivered != s.Sent-s.Lost-s.Overflowed+s.Duplicated || s.DeliveredBytes != 8*uint64(len(got)) {
		t.Fatalf("%+v does not add up to %d arrivals", s, len(got))
	}
	return got, s
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > want/10 {
		t.Errorf("%s is %v, want about %v", what, got, want)
	}
}

func TestSeedDecidesEverything(t *testing.T) {
	cfg := netsim.Config{Seed: 7, Loss: 0.1, Burst: 3, Jitter: 9 * ms, Reorder: 0.1, Duplicate: 0.1, Corrupt: 0.1}
	first, _ := run(t, cfg, 1000)
	again, _ := run(t, cfg, 1000)
	cfg.Seed++
	other, _ := run(t, cfg, 1000)
	if !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Error("want equal runs from one seed and different runs from two")
	}
}

func TestBurstsKeepTheShareLost(t *testing.T) {
	for burst, wantRun := range map[float64]float64{0: 1 / 0.8, 5: 5} {
		got, stats := run(t, netsim.Config{Loss: 0.2, Burst: burst}, 50000)
		runs := 0
		for i := 1; i < len(got); i++ {
			if got[i].n != got[i-1].n+1 {
				runs++
			}
		}
		near(t, "the loss", float64(stats.Lost)/50000, 0.2)
		near(t, "the mean run", float64(stats.Lost)/float64(runs), wantRun)
	}
}

func TestJitterKeepsOrderAndReorderBreaksIt(t *testing.T) {
	byNumber := func(a, b arrival) int { return int(a.n) - int(b.n) }
	got, _ := run(t, netsim.Config{Delay: 50 * ms, Jitter: 10 * ms}, 1000)
	for _, a := range got {
		if delay := a.at - time.Duration(a.n)*ms; delay <= 50*ms || delay > 60*ms {
			t.Fatalf("message %d took %v", a.n, delay)
		}
	}
	if !slices.IsSortedFunc(got, byNumber) {
		t.Error("jitter changed the order")
	}
	got, stats := run(t, netsim.Config{Reorder: 0.2, Duplicate: 0.3}, 10000)
	if slices.IsSortedFunc(got, byNumber) {
		t.Error("nothing was reordered")
	}
	near(t, "reordered", float64(stats.Reordered), 2000)
	near(t, "arrivals", float64(len(got)), 13000)
}

func TestCorruptFlipsOneBit(t *testing.T) {
	got, _ := run(t, netsim.Config{Corrupt: 1}, 100)
	for n, a := range got {
		if bits.OnesCount64(a.n^uint64(n)) != 1 {
			t.Fatalf("%d arrived as %d", n, a.n)
		}
	}
}

func TestRateDropsWhatItsQueueCannotHold(t *testing.T) {
	got, stats := run(t, netsim.Config{Rate: 4000, Queue: 80}, 10000)
	near(t, "overflowed", float64(stats.Overflowed), 5000)
	for _, a := range got {
		if delay := a.at - time.Duration(a.n)*ms; delay > 20*ms {
			t.Fatalf("message %d waited %v in a queue of 20 ms", a.n, delay)
		}
	}
}

func TestOutageLosesItsSpan(t *testing.T) {
	got, _ := run(t, netsim.Config{Outages: []netsim.Outage{{Start: 2 * ms, Length: 3 * ms}}}, 6)
	if want := []arrival{{0, 0}, {1, ms}, {5, 5 * ms}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOutageMayLastForEver(t *testing.T) {
	got, _ := run(t, netsim.Config{Outages: []netsim.Outage{{Start: 2 * ms, Length: math.MaxInt64}}}, 6)
	if want := []arrival{{0, 0}, {1, ms}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNonsenseIsRefusedByName(t *testing.T) {
	for name, cfg := range map[string]netsim.Config{
		"Loss": {Loss: math.NaN()}, "Reorder": {Reorder: 2}, "Delay": {Delay: -1}, "Rate": {Rate: -1},
		"outage": {Outages: []netsim.Outage{{Length: -1}}}, "runs": {Loss: 0.9, Burst: 2},
	} {
		_, err := netsim.NewLink(cfg)
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
		link, _ := netsim.NewLink(netsim.Config{})
		if link.Configure(cfg) == nil {
			t.Errorf("%s: Configure took it", name)
		}
	}
}
