package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

// A rule returns an error instead of failing a test, so that the suite itself
// can be tested against codecs that break it.
var rules = []struct {
	name  string
	check func(suite) error
}{
	{"Name", suite.hasName},
	{"RoundTrip", suite.roundTrips},
	{"OddStates", suite.oddStates},
	{"NilMemo", suite.nilMemo},
	{"Appends", suite.appends},
	{"ArgumentsUnchanged", suite.argumentsUnchanged},
	{"ArgumentsNotKept", suite.argumentsNotKept},
	{"MemoAlwaysOrNever", suite.memoAlwaysOrNever},
	{"MemosAgree", suite.memosAgree},
	{"Repeatable", suite.repeatable},
	{"Limit", suite.limit},
	{"Truncation", suite.truncation},
	{"Corruption", suite.corruption},
	{"Concurrent", suite.concurrent},
	{"Allocations", suite.allocations},
	{"Structured", suite.structured},
}

type suite struct {
	codec codec.Codec
	Options
}

// step is one delta of a chain at lag 1. Its memo is never released.
type step struct {
	base            codec.Baseline
	target, payload []byte
}

func (s suite) steps(seed uint64, n int) ([]step, error) {
	var steps []step
	var base codec.Baseline
	for i, target := range s.states(seed, n) {
		payload, memo, err := s.codec.Encode(nil, base, target)
		if err != nil {
			return nil, fmt.Errorf("encoding state %d of seed %d: %w", i, seed, err)
		}
		steps = append(steps, step{base, target, payload})
		base = codec.Baseline{State: target, Memo: memo}
	}
	return steps, nil
}

func (s suite) eachStep(seed uint64, n int, check func(step) error) error {
	steps, err := s.steps(seed, n)
	if err != nil {
		return err
	}
	for i, st := range steps {
		if err := check(st); err != nil {
			return fmt.Errorf("state %d of seed %d: %w", i, seed, err)
		}
	}
	return nil
}

// repeat codes a step again, in both directions, after whatever dst holds.
func (s suite) repeat(st step, dst []byte) error {
	held := string(dst)
	out, memo, err := s.codec.Encode(dst, st.base, st.target)
	if err != nil {
		return err
	}
	release(memo)
	if string(out) != held+string(st.payload) {
		return errors.New("encoding again did not append the same payload")
	}
	out, memo, err = s.codec.Decode(dst, st.base, st.payload, len(st.target))
	if err != nil {
		return err
	}
	release(memo)
	if string(out) != held+string(st.target) {
		return errors.New("decoding did not append the target")
	}
	return nil
}

func (s suite) hasName() error {
	if first, second := s.codec.Name(), s.codec.Name(); first == "" || first != second {
		return fmt.Errorf("the name is %q, then %q", first, second)
	}
	return nil
}

func (s suite) roundTrips() error {
	for seed, lag := range []int{1, 2, 3, 9} {
		if _, err := roundTrip(s.codec, s.states(uint64(seed), 80), lag); err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
	}
	return nil
}

func (s suite) oddStates() error {
	rng := rand.New(rand.NewPCG(1, 0))
	states := slices.Concat(s.states(1, 2), s.states(2, 2))
	if s.States == nil {
		if _, err := roundTrip(s.codec, largeStates(rng), 1); err != nil {
			return fmt.Errorf("large states: %w", err)
		}
		states = oddStates(rng)
	}
	for i, a := range states {
		for j, b := range states[:i+1] {
			if _, err := roundTrip(s.codec, [][]byte{a, b, a}, 1); err != nil {
				return fmt.Errorf("between states %d and %d, of %d and %d bytes: %w", i, j, len(a), len(b), err)
			}
		}
	}
	return nil
}

func (s suite) nilMemo() error {
	states := s.states(5, 12)
	for i := range len(states) - 2 {
		bare := codec.Baseline{State: states[i]}
		next, _, err := advance(s.codec, ends{bare, bare}, states[i+1])
		if err == nil {
			_, _, err = advance(s.codec, next, states[i+2])
		}
		if err != nil {
			return fmt.Errorf("starting from state %d without a memo: %w", i, err)
		}
	}
	return nil
}

// appends checks that a codec only appends. It offers a dst that is full, one that is nearly
// full and one that has plenty of room, each with stale bytes in its spare capacity.
func (s suite) appends() error {
	return s.eachStep(6, 10, func(st step) error {
		for _, room := range []int{0, 3, 4*len(st.target) + 64} {
			dst := append([]byte(prefix), bytes.Repeat([]byte{0xff}, room)...)
			if err := s.repeat(st, slices.Clip(dst)[:len(prefix)]); err != nil {
				return fmt.Errorf("with room for %d bytes: %w", room, err)
			}
		}
		return nil
	})
}

// argumentsUnchanged also watches the capacity beyond each argument's length.
func (s suite) argumentsUnchanged() error {
	const guard = "guard bytes that follow an argument"
	return s.eachStep(7, 10, func(st step) error {
		padded := func(b []byte) []byte { return append(slices.Clone(b), guard...)[:len(b)] }
		intact := func(b, was []byte) bool { return string(b[:len(b)+len(guard)]) == string(was)+guard }
		lent := step{codec.Baseline{State: padded(st.base.State), Memo: st.base.Memo}, padded(st.target), padded(st.payload)}
		if err := s.repeat(lent, nil); err != nil {
			return err
		}
		if !intact(lent.base.State, st.base.State) || !intact(lent.target, st.target) || !intact(lent.payload, st.payload) {
			return errors.New("an argument was written to")
		}
		return nil
	})
}

// argumentsNotKept wipes every buffer after each call, and expects the payloads
// of a run in which nothing was wiped or released.
func (s suite) argumentsNotKept() error {
	var sent, received codec.Memo
	return s.eachStep(8, 30, func(st step) error {
		base, target := slices.Clone(st.base.State), slices.Clone(st.target)
		payload, nextSent, err := s.codec.Encode(nil, codec.Baseline{State: base, Memo: sent}, target)
		if err != nil {
			return err
		}
		if !bytes.Equal(payload, st.payload) {
			return errors.New("the payload changed after earlier buffers were wiped and memos released")
		}
		state, nextReceived, err := s.codec.Decode(nil, codec.Baseline{State: base, Memo: received}, payload, len(target))
		if err != nil {
			return err
		}
		clear(base)
		clear(target)
		clear(payload)
		if !bytes.Equal(state, st.target) {
			return errors.New("the state changed after buffers were wiped and memos released")
		}
		clear(state)
		release(sent)
		release(received)
		sent, received = nextSent, nextReceived
		return nil
	})
}

func (s suite) memoAlwaysOrNever() error {
	states := s.states(9, 10)
	states = append(states, states[len(states)-1])
	if s.States == nil {
		states = append(states, nil, nil, []byte{1})
	}
	var base ends
	for i, target := range states {
		next, _, err := advance(s.codec, base, target)
		if err != nil {
			return err
		}
		memo := next.sender.Memo
		if i > 0 && (memo == nil) != (base.sender.Memo == nil) {
			return fmt.Errorf("only one of states %d and %d has a memo", i-1, i)
		}
		if memo != nil && (memo.Size() <= 0 || next.receiver.Memo.Size() <= 0) {
			return fmt.Errorf("a memo of state %d claims to hold no memory", i)
		}
		base = next
	}
	return nil
}

// memosAgree swaps the two ends' memos at every step.
func (s suite) memosAgree() error {
	var base ends
	return s.eachStep(10, 30, func(st step) error {
		next, payload, err := advance(s.codec, base, st.target)
		if err == nil && !bytes.Equal(payload, st.payload) {
			err = errors.New("the decoder's memo gives another payload than the encoder's")
		}
		base = ends{sender: next.receiver, receiver: next.sender}
		return err
	})
}

// repeatable codes against old baselines again after later calls, including calls that failed.
// That exposes a memo that has changed, and also state that is hidden in the codec.
func (s suite) repeatable() error {
	steps, err := s.steps(11, 20)
	if err != nil {
		return err
	}
	for i, st := range slices.Backward(steps) {
		other := steps[(i+7)%len(steps)]
		if err := decodeAnything(s.codec, st.base, other.payload[:len(other.payload)/2], 1<<16); err != nil {
			return err
		}
		if err := s.repeat(st, nil); err != nil {
			return fmt.Errorf("back at state %d: %w", i, err)
		}
	}
	return nil
}

func (s suite) limit() error {
	return s.eachStep(12, 25, func(st step) error {
		for _, limit := range []int{0, len(st.target) / 2, len(st.target) - 1} {
			if limit < 0 || limit >= len(st.target) {
				continue
			}
			out, memo, err := s.codec.Decode([]byte(prefix), st.base, st.payload, limit)
			if !errors.Is(err, codec.ErrTooLarge) || string(out) != prefix || memo != nil {
				return errors.Join(fmt.Errorf("%d bytes under a limit of %d: want ErrTooLarge, dst as it was and no memo", len(st.target), limit), err)
			}
		}
		out, _, err := s.codec.Decode([]byte(prefix), st.base, st.payload, math.MaxInt)
		if err != nil || string(out) != prefix+string(st.target) {
			return errors.Join(errors.New("the largest limit does not give the target"), err)
		}
		return nil
	})
}

func (s suite) truncation() error {
	return s.eachStep(13, 5, func(st step) error {
		for n := range len(st.payload) {
			if err := decodeAnything(s.codec, st.base, st.payload[:n:n], len(st.target)+64); err != nil {
				return fmt.Errorf("first %d of %d bytes: %w", n, len(st.payload), err)
			}
		}
		return nil
	})
}

// corruption tries damaged payloads and the wrong baseline, and watches memory.
func (s suite) corruption() error {
	// Far more than pools need to refill, and far less than a 32-bit length.
	const maxAllocated = 256 << 20
	rng := rand.New(rand.NewPCG(14, 0))
	var previous codec.Baseline
	return s.eachStep(14, 8, func(st step) error {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for try := range 150 {
			base, payload := st.base, damage(rng, st.payload)
			if try%10 == 0 {
				base, payload = previous, st.payload
			}
			if err := decodeAnything(s.codec, base, payload, rng.IntN(2*len(st.target)+64)); err != nil {
				return fmt.Errorf("payload %x: %w", payload, err)
			}
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > maxAllocated {
			return fmt.Errorf("damaged payloads made Decode allocate %d MiB", used>>20)
		}
		previous = st.base
		return nil
	})
}

func damage(rng *rand.Rand, payload []byte) []byte {
	payload = slices.Clone(payload)
	at := rng.IntN(len(payload) + 1)
	switch kind := rng.IntN(6); {
	case kind == 0:
		return noise(rng, rng.IntN(200))
	case kind == 1:
		return bytes.Repeat([]byte{byte(0xff * rng.IntN(2))}, rng.IntN(200))
	case kind == 2:
		// A run of set bits is a huge length in most codes.
		return slices.Insert(payload, min(at, rng.IntN(12)), bytes.Repeat([]byte{0xff}, 1+rng.IntN(10))...)
	case kind == 3 || at == len(payload):
		return append(payload, noise(rng, 1+rng.IntN(8))...)
	}
	payload[at] ^= 1 << rng.IntN(8)
	return payload
}

func (s suite) concurrent() error {
	steps, err := s.steps(15, 20)
	if err != nil {
		return err
	}
	errs := make([]error, 4)
	var group waitgroup.Group
	for worker := range errs {
		group.Go(func() {
			for _, st := range steps {
				if errs[worker] = s.repeat(st, nil); errs[worker] != nil {
					return
				}
				runtime.Gosched()
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (s suite) allocations() error {
	if !s.ZeroAllocs || testenv.Race {
		return nil
	}
	steps, err := s.steps(16, 20)
	if err != nil {
		return err
	}
	dst := make([]byte, 0, 1<<20)
	pass := func() {
		for _, st := range steps {
			_, sent, _ := s.codec.Encode(dst, st.base, st.target)
			release(sent)
			_, received, _ := s.codec.Decode(dst, st.base, st.payload, len(st.target))
			release(received)
		}
	}
	// A collection empties pools, so one quiet measurement is enough.
	var allocs float64
	for range 3 {
		if allocs = testing.AllocsPerRun(5, pass); allocs == 0 {
			return nil
		}
	}
	return fmt.Errorf("%v allocations in %d round trips", allocs, len(steps))
}
