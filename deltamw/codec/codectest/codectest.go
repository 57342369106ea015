// Package codectest checks that a [codec.Codec] keeps its contract. Every codec
// of tickdelta passes it, and so should yours.
package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Options adapts the suite to a codec. The zero value suits one that takes any bytes.
type Options struct {
	// States returns n successive states that the codec accepts, drawn from
	// rng. Keep them to a few kilobytes. A codec with a schema must set it; the
	// suite then tries no states of its own, and no empty target. A Streamer
	// must take any bytes, so it gets these states among other messages.
	States func(rng *rand.Rand, n int) [][]byte

	// ZeroAllocs demands that the steady state allocates nothing when dst has
	// room and memos are released. It is not checked under the race detector.
	// The test that calls Run must then not be parallel.
	ZeroAllocs bool
}

func (o Options) states(seed uint64, n int) [][]byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	if o.States != nil {
		return o.States(rng, n)
	}
	return driftingStates(rng, n)
}

// Run checks c against the contract of [codec.Codec], and of [codec.Structured]
// and [codec.Streamer] if c implements them. Each rule is a subtest.
func Run(t *testing.T, c codec.Codec, opts Options) {
	t.Helper()
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			if err := rule.check(suite{c, opts}); err != nil {
				t.Error(err)
			}
		})
	}
	streamer, ok := c.(codec.Streamer)
	if !ok {
		return
	}
	for _, rule := range streamRules {
		t.Run("Stream/"+rule.name, func(t *testing.T) {
			if err := rule.check(streamSuite{streamer, opts}); err != nil {
				t.Error(err)
			}
		})
	}
}

// RoundTrip codes each state against the one lag before it, and the first ones
// against nothing. The encoder and the decoder each keep their own memos. It
// fails the test at the first difference, and returns the payloads' total size.
func RoundTrip(tb testing.TB, c codec.Codec, states [][]byte, lag int) int {
	tb.Helper()
	size, err := roundTrip(c, states, lag)
	if err != nil {
		tb.Fatal(err)
	}
	return size
}

// FuzzDecode is the body of a fuzz target that feeds c's Decode arbitrary
// payloads and limits, against baselines with and without a memo.
func FuzzDecode(f *testing.F, c codec.Codec, opts Options) {
	f.Helper()
	steps, err := suite{c, opts}.steps(1, 6)
	if err != nil {
		f.Fatal(err)
	}
	for i, s := range steps {
		f.Add(uint8(i), uint16(min(len(s.target), 0xffff)), s.payload)
	}
	f.Fuzz(func(t *testing.T, which uint8, limit uint16, payload []byte) {
		if err := decodeAnything(c, steps[int(which)%len(steps)].base, payload, int(limit)); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzRoundTrip is the body of a fuzz target that codes three arbitrary states
// in a row. If c is [codec.Structured], states that fail its Check must make
// Encode fail or round-trip too.
func FuzzRoundTrip(f *testing.F, c codec.Codec, opts Options) {
	f.Helper()
	states := opts.states(1, 5)
	for i := range len(states) - 2 {
		f.Add(states[i], states[i+1], states[i+2])
	}
	structured, _ := c.(codec.Structured)
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		states := [][]byte{first, second, third}
		_, err := roundTrip(c, states, 1)
		if structured != nil && errors.Is(err, errRefused) {
			for _, state := range states {
				if structured.Check(state) != nil {
					return
				}
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

var errRefused = errors.New("the encoder refused the state")

// ends is one snapshot as the encoder and the decoder each hold it.
type ends struct{ sender, receiver codec.Baseline }

func (e ends) release() {
	e.sender.Release()
	e.receiver.Release()
}

// advance takes target from one end to the other.
func advance(c codec.Codec, base ends, target []byte) (ends, []byte, error) {
	payload, sent, err := c.Encode(nil, base.sender, target)
	if err != nil {
		return ends{}, nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	state, received, err := c.Decode(nil, base.receiver, payload, len(target))
	switch {
	case err != nil:
		return ends{}, nil, fmt.Errorf("decoding a payload of %d bytes, with the target's size as the limit: %w", len(payload), err)
	case !bytes.Equal(state, target):
		return ends{}, nil, fmt.Errorf("decoded %d bytes that differ from the target's %d", len(state), len(target))
	case (sent == nil) != (received == nil):
		return ends{}, nil, errors.New("only one of Encode and Decode returned a memo")
	}
	return ends{codec.Baseline{State: target, Memo: sent}, codec.Baseline{State: state, Memo: received}}, payload, nil
}

func roundTrip(c codec.Codec, states [][]byte, lag int) (size int, err error) {
	if lag < 1 {
		return 0, fmt.Errorf("lag %d is below 1", lag)
	}
	held := make([]ends, lag)
	for i, target := range states {
		next, payload, err := advance(c, held[i%lag], target)
		if err != nil {
			return 0, fmt.Errorf("state %d at lag %d: %w", i, lag, err)
		}
		held[i%lag].release()
		held[i%lag] = next
		size += len(payload)
	}
	for _, e := range held {
		e.release()
	}
	return size, nil
}

// prefix stands in dst before each call that checks appending.
const prefix = "kept"

// decodeAnything checks what Decode owes whatever the payload.
func decodeAnything(c codec.Codec, base codec.Baseline, payload []byte, limit int) error {
	out, memo, err := c.Decode([]byte(prefix), base, payload, limit)
	defer release(memo)
	switch {
	case err != nil && (string(out) != prefix || memo != nil):
		return fmt.Errorf("a changed dst or a memo came with the error: %w", err)
	case err != nil && !errors.Is(err, codec.ErrMalformed) && !errors.Is(err, codec.ErrTooLarge):
		return fmt.Errorf("neither ErrMalformed nor ErrTooLarge: %w", err)
	case !bytes.HasPrefix(out, []byte(prefix)):
		return errors.New("the bytes already in dst were changed")
	case len(out)-len(prefix) > limit:
		return fmt.Errorf("appended %d bytes, the limit is %d", len(out)-len(prefix), limit)
	}
	return nil
}

func release(memo codec.Memo) { codec.Baseline{Memo: memo}.Release() }
