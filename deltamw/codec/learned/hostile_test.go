package learned

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
)

// forge returns a payload that write makes from the encoder's parts, against base without a memo.
func forge(base []byte, write func(e *encoder)) []byte {
	var e encoder
	e.begin(base, initialMemo)
	e.window = append(append(e.window, base...), make([]byte, padding)...)
	e.warm.grow(len(e.window))
	e.out.Reset(nil)
	write(&e)
	return e.out.Finish()
}

// forgeJump writes a jump at the position reached, with some numbers after its kind.
func (e *encoder) forgeJump(kind, literals uint32, operands ...uint32) {
	e.placeEvent(e.pos)
	e.eventKind(kind)
	e.number(topicLiterals, literals)
	for _, operand := range operands {
		e.number(topicOperand, operand)
	}
}

func TestForgedPayloadsAreRefusedByName(t *testing.T) {
	base := []byte("a baseline of 22 bytes")
	for _, c := range []struct {
		name  string
		base  []byte
		want  error
		write func(e *encoder)
	}{
		{"unknown kind", base, errKind, func(e *encoder) { e.forgeJump(15, 0) }},
		{"2 GB of literals", base, errTooLarge, func(e *encoder) { e.forgeJump(kindEnd, math.MaxInt32) }},
		{"source before the baseline", base, errSource, func(e *encoder) { e.forgeJump(kindRepeat, 0, 1) }},
		{"source far after the target", base, errSource, func(e *encoder) { e.forgeJump(kindSkip, 0, math.MaxInt32) }},
		{"source is the byte itself", base, errSource, func(e *encoder) { e.forgeJump(kindRecent, 0, 0) }},
		{"copy from nothing", nil, errSource, func(e *encoder) { e.number(topicSkip, 1) }},
		{"surprise in nothing", nil, errSource, func(e *encoder) {
			e.placeEvent(0)
			e.eventKind(kindSurprise)
		}},
		{"2 GB copy of one byte", base, errTooLarge, func(e *encoder) {
			e.jump(e.pos, piece{literals: 1, distance: 1, length: 1})
			e.number(topicSkip, math.MaxInt32)
		}},
		{"offset beyond the gap", base, errPlace, func(e *encoder) {
			e.symbol(e.placeContexts(len(base)), placeAny)
			e.raw(31, 5)
		}},
		{"warm byte that is not there", base, errPlace, func(e *encoder) { e.symbol(e.placeContexts(len(base)), placeWarm) }},
		{"surprise after the baseline", base, errPlace, func(e *encoder) {
			e.placeEvent(2 * len(base))
			e.eventKind(kindSurprise)
		}},
		{"jumps on the spot", base, errStuck, func(e *encoder) {
			e.jump(e.pos, piece{distance: 5, length: 1})
			e.jump(e.pos, piece{distance: 9, length: 1})
		}},
		{"surprises on the spot", base, errStuck, func(e *encoder) {
			e.surprise(e.pos, e.pos)
			e.placeEvent(e.pos)
			e.eventKind(kindSurprise)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, memo, err := New().Decode([]byte("kept"), codec.Baseline{State: c.base}, forge(c.base, c.write), 1<<20)
			if !errors.Is(err, c.want) || string(out) != "kept" || memo != nil {
				t.Errorf("got %q, memo %v, error %v; want dst as it was and %v", out, memo, err, c.want)
			}
		})
	}
}

// A damaged payload that happens to decode leaves a memo that no encoder would
// have made. It must serve as well as any other.
func TestMemosOfDamagedPayloadsStillWork(t *testing.T) {
	const limit = 4000
	rng, accepted := seeded(5), 0
	states := match(rng, varintLayout, 12, 30, false)
	var base codec.Baseline
	for i := range 6000 {
		target := states[i%len(states)]
		payload, _, err := New().Encode(nil, base, target)
		if err != nil {
			t.Fatal(err)
		}
		state, memo, err := New().Decode(nil, base, payload, limit)
		if err != nil || !bytes.Equal(state, target) {
			t.Fatalf("step %d: got %x, %v; want %x", i, state, err, target)
		}
		switch odd, oddMemo, err := New().Decode(nil, base, flipped(rng, append(payload, 0), 1), limit); {
		case err == nil && len(odd) <= limit:
			state, memo = odd, oddMemo
			accepted++
		case !errors.Is(err, codec.ErrMalformed) && !errors.Is(err, codec.ErrTooLarge):
			t.Fatalf("step %d: got %d bytes and error %v", i, len(odd), err)
		}
		base.Release()
		base = codec.Baseline{State: state, Memo: memo}
	}
	if accepted < 100 {
		t.Errorf("only %d damaged payloads decoded, too few to show anything", accepted)
	}
}

type foreignMemo struct{ codec.Memo }

func TestMemoOfAnotherStateOrCodecIsRefused(t *testing.T) {
	_, memo, err := New().Encode(nil, codec.Baseline{}, []byte("eleven long"))
	if err != nil {
		t.Fatal(err)
	}
	for cause, memo := range map[string]codec.Memo{"state of 11": memo, "another codec": foreignMemo{}} {
		base := codec.Baseline{State: []byte("short"), Memo: memo}
		_, _, encodeErr := New().Encode(nil, base, nil)
		_, _, decodeErr := New().Decode(nil, base, nil, 100)
		for _, err := range []error{encodeErr, decodeErr} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got error %v, want one that says %q", err, cause)
			}
		}
	}
}

// FuzzDecodeText adds baselines whose memos are rich in tracks and warm bytes.
func FuzzDecodeText(f *testing.F) {
	codectest.FuzzDecode(f, New(), codectest.Options{States: textStates})
}
