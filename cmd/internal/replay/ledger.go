package replay

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

// ledger compares what arrives with what was published. A step's index is its tick.
type ledger struct {
	steps []Step
	// converged is closed when the game has the last step.
	converged chan struct{}

	mu          sync.Mutex
	publishedAt []time.Time
	rawBytes    uint64
	installed   int
	// newest is the step that the game holds, or -1.
	newest        int
	ages          []time.Duration
	wrong         map[uint32]bool
	firstMismatch string
}

func newLedger(steps []Step) *ledger {
	return &ledger{steps: steps, converged: make(chan struct{}), newest: -1, wrong: map[uint32]bool{}}
}

// publish notes that the next step leaves now, and samples the age.
func (l *ledger) publish(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rawBytes += uint64(l.steps[len(l.publishedAt)].RawBytes)
	l.publishedAt = append(l.publishedAt, now)
	if l.newest >= 0 {
		l.ages = append(l.ages, now.Sub(l.publishedAt[l.newest]))
	}
}

// install sees every snapshot, also those that a newer one replaces before the game takes them.
func (l *ledger) install(msg deltamw.Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.installed++
	l.verify(msg)
	return nil
}

// receive sees what the game takes.
func (l *ledger) receive(msg deltamw.Message, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.verify(msg) {
		return
	}
	l.newest = int(msg.Tick)
	if l.newest == len(l.steps)-1 {
		if len(l.ages) == 0 {
			// The whole script was shorter than the way.
			l.ages = append(l.ages, now.Sub(l.publishedAt[l.newest]))
		}
		close(l.converged)
	}
}

func (l *ledger) verify(msg deltamw.Message) bool {
	var fault string
	switch {
	case uint64(msg.Tick) >= uint64(len(l.publishedAt)):
		fault = "it was never published"
	case int(msg.Tick) <= l.newest:
		fault = fmt.Sprintf("it came after frame %d", l.newest)
	case !bytes.Equal(msg.Bytes, l.steps[msg.Tick].State):
		fault = "the bytes differ"
	default:
		return true
	}
	if len(l.wrong) == 0 {
		l.firstMismatch = fmt.Sprintf("frame %d: %s", msg.Tick, fault)
	}
	l.wrong[msg.Tick] = true
	return false
}

// count fills in what the ledger knows, but for the ages.
func (l *ledger) count(r *Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.Published = len(l.publishedAt)
	r.RawBytes = l.rawBytes
	r.Installed = l.installed
	r.Mismatches = len(l.wrong)
	r.FirstMismatch = l.firstMismatch
	r.Converged = l.newest == len(l.steps)-1
}

func (l *ledger) rankAges(r *Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.AgeP50MS = percentileMS(l.ages, 50)
	r.AgeP99MS = percentileMS(l.ages, 99)
	half := len(l.ages) / 2
	r.AgeP99FirstHalfMS = percentileMS(l.ages[:half], 99)
	r.AgeP99SecondHalfMS = percentileMS(l.ages[half:], 99)
}

// percentileMS goes by nearest rank, and rounds to a tenth of a millisecond.
func percentileMS(ages []time.Duration, percent int) float64 {
	if len(ages) == 0 {
		return 0
	}
	rank := (len(ages)*percent + 99) / 100
	age := slices.Sorted(slices.Values(ages))[rank-1]
	return math.Round(age.Seconds()*1e4) / 10
}
