package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

var (
	seedCount = flag.Int("seeds", 0, "run this many seeds in place of the quick set")
	firstSeed = flag.Uint64("first", 1, "the first seed")
	onlySeed  = flag.Uint64("seed", 0, "run only this seed, and log every step")
)

func TestSimulation(t *testing.T) {
	if *onlySeed != 0 {
		if _, err := run(t, *onlySeed, t.Logf); err != nil {
			t.Fatal(err)
		}
		return
	}
	seeds := *seedCount
	if seeds == 0 {
		seeds = 200
		if testenv.Race {
			seeds = 30
		}
	}
	var (
		next, failures atomic.Int64
		mu             sync.Mutex
		total          deltamw.Stats
		workers        waitgroup.Group
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= int64(seeds) && failures.Load() < 12; n = next.Add(1) {
				seed := *firstSeed + uint64(n) - 1
				stats, err := run(t, seed, nil)
				if err != nil {
					failures.Add(1)
					t.Errorf("-seed %d: %v", seed, err)
				}
				mu.Lock()
				total.Add(&stats)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds: %d messages handed over, %d installed, %d packets, %d of them deltas",
		seeds, total.Published, total.Installed, total.SentPackets, total.Deltas)
	t.Logf("fulls: %s\nresyncs: %s\ndrops: %s", list(total.Fulls), list(total.Resyncs), list(total.Drops))
	if seeds >= 200 && !t.Failed() {
		wantCoverage(t, &total)
	}
}

// wantCoverage keeps the faults from growing too mild to reach the paths of recovery.
func wantCoverage(t *testing.T, total *deltamw.Stats) {
	for _, reason := range []deltamw.Reason{
		deltamw.ReasonRestart, deltamw.ReasonReset, deltamw.ReasonMissingBaseline, deltamw.ReasonPendingAge,
	} {
		if total.Resyncs.Of(reason) == 0 {
			t.Errorf("no seed led to a resync for %v", reason)
		}
	}
	for _, reason := range []deltamw.Reason{
		deltamw.ReasonStale, deltamw.ReasonDuplicate, deltamw.ReasonOldEpoch, deltamw.ReasonGap,
		deltamw.ReasonRefused, deltamw.ReasonChecksum, deltamw.ReasonMissingBaseline, deltamw.ReasonQueueFull,
	} {
		if total.Drops.Of(reason) == 0 {
			t.Errorf("no seed led to a drop for %v", reason)
		}
	}
}

// In order: a stale block passes for the next; a snapshot that the receiver has shed is repeated;
// queues fill a pool; twice the route grows longer; and a closed stream has baselines at a restart.
func TestSeedsThatLongRunsFound(t *testing.T) {
	for _, seed := range []uint64{2847, 4026, 4657, 5144, 5360, 4553} {
		if _, err := run(t, seed, nil); err != nil {
			t.Errorf("-seed %d: %v", seed, err)
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	for seed := uint64(1); seed <= 5; seed++ {
		first, _ := run(t, seed, nil)
		second, _ := run(t, seed, nil)
		first.DecodeTime, second.DecodeTime = deltamw.Histogram{}, deltamw.Histogram{}
		if first != second {
			t.Errorf("seed %d ran as\n%+v and then as\n%+v", seed, first, second)
		}
	}
}

func list(counts deltamw.Counts) (text string) {
	for reason, n := range counts.All() {
		text += fmt.Sprintf("%v=%d ", reason, n)
	}
	return text
}
