package audit

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// A run is judged after each stage but the first, in which the codecs only learn.
// It ends as soon as the difference is clear, and after a glance if it is ruinous.
const (
	glance      = 6
	stage       = 16
	shortestRun = 2 * stage
	longestRun  = 12 * stage
)

// These are the plugin's bytes as a share of those without it. A run of full length
// that ends between the two middle ones leaves the verdict as it was.
const (
	clearlyBetter = 0.8
	better        = 0.98
	worse         = 1.03
	clearlyWorse  = 1.5
	// No learning makes up for this much, if it is more than a few bytes.
	ruinous      = 4
	ruinousBytes = 100
)

// A loss of this many bytes a snapshot is no reason to pay for a change of form.
// Half of it is the checksum of a split state, which even a still world sends.
const toleratedBytes = 8

// run is one comparison.
type run struct {
	wasWorse bool

	mu     sync.Mutex
	length int
	// uncounted is how many snapshots at the start are left out of the sizes.
	uncounted     int
	ended         bool
	with, without chain
	payload       []byte
}

// chain codes each state against the one before.
type chain struct {
	base  codec.Baseline
	bytes int
}

func (c *chain) add(coder codec.Codec, state, scratch []byte) []byte {
	payload, memo, err := coder.Encode(scratch[:0], c.base, state)
	if err != nil {
		c.bytes += len(state)
		return scratch
	}
	c.base.Release()
	c.base = codec.Baseline{State: state, Memo: memo}
	c.bytes += len(payload)
	return payload
}

// add returns true once, with the verdict.
func (r *run) add(coder codec.Codec, with, without []byte) (Verdict, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return Verdict{}, false
	}
	r.payload = r.with.add(coder, with, r.payload)
	r.payload = r.without.add(coder, without, r.payload)
	r.length++
	verdict, decided := r.judge()
	if decided {
		r.ended = true
		r.with.base.Release()
		r.without.base.Release()
	}
	return verdict, decided
}

// judge follows each snapshot.
func (r *run) judge() (v Verdict, decided bool) {
	switch {
	case r.length == 1 || r.length == stage:
		r.startCounting()
	case r.length == glance:
		v = r.means()
		v.Worse = v.SplitBytes > ruinous*v.WholeBytes+ruinousBytes
		return v, v.Worse
	case r.length%stage == 0:
		return r.judgeStage()
	}
	return Verdict{}, false
}

func (r *run) startCounting() {
	r.uncounted = r.length
	r.with.bytes = 0
	r.without.bytes = 0
}

func (r *run) means() Verdict {
	counted := float64(r.length - r.uncounted)
	return Verdict{SplitBytes: float64(r.with.bytes) / counted, WholeBytes: float64(r.without.bytes) / counted}
}

func (r *run) judgeStage() (v Verdict, decided bool) {
	v = r.means()
	low, high := clearlyBetter, clearlyWorse
	if r.length == longestRun {
		low, high = better, worse
	}
	switch {
	case v.SplitBytes < low*v.WholeBytes:
		return v, true
	case v.SplitBytes > high*v.WholeBytes+toleratedBytes:
		v.Worse = true
		return v, true
	}
	v.Worse = r.wasWorse
	return v, r.length == longestRun
}
