package codectest

import (
	"errors"
	"math"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// flawed is a codec with a memo, and with the one flaw that it is told to have.
// Its payload is the target plus a key, which the memo carries forward.
type flawed struct {
	flaw  string
	calls byte
}

type keyMemo struct{ key []byte }

func (*keyMemo) Size() int { return 1 }
func (*keyMemo) Release()  {}

func keyOf(base codec.Baseline) byte {
	if memo, ok := base.Memo.(*keyMemo); ok && len(memo.key) > 0 {
		return memo.key[len(memo.key)-1]
	}
	return 0
}

func (f *flawed) remember(base codec.Baseline, state []byte) codec.Memo {
	switch {
	case f.flaw == "keeps the state":
		return &keyMemo{state}
	case f.flaw == "no memo for an empty state" && len(state) == 0:
		return nil
	}
	return &keyMemo{[]byte{keyOf(base) + 1}}
}

func (f *flawed) Name() string { return "flawed" }

func (f *flawed) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	var tag byte
	switch f.flaw {
	case "drops dst":
		dst = nil
	case "hidden state":
		f.calls++
		tag = f.calls
	case "writes past the target":
		_ = append(target, 0)
	case "needs a memo":
		if base.Memo == nil && len(base.State) > 0 {
			return dst, nil, errors.New("no memo")
		}
	}
	dst = append(dst, tag)
	for _, b := range target {
		dst = append(dst, b+keyOf(base))
	}
	return dst, f.remember(base, target), nil
}

func (f *flawed) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	if f.flaw == "ignores the limit" {
		limit = math.MaxInt
	}
	switch {
	case len(payload) == 0 && f.flaw == "unnamed error":
		return dst, nil, errors.New("empty")
	case len(payload) == 0:
		return dst, nil, codec.ErrMalformed
	case len(payload)-1 > limit:
		return dst, nil, codec.ErrTooLarge
	}
	start := len(dst)
	for _, b := range payload[1:] {
		dst = append(dst, b-keyOf(base))
	}
	if f.flaw == "memos differ" {
		return dst, &keyMemo{}, nil
	}
	return dst, f.remember(base, dst[start:]), nil
}

func TestSoundCodecWithMemoPasses(t *testing.T) { Run(t, &flawed{}, Options{}) }

func TestEachFlawBreaksItsRule(t *testing.T) {
	for _, c := range []struct {
		flaw string
		rule func(suite) error
	}{
		{"memos differ", suite.roundTrips},
		{"memos differ", suite.memosAgree},
		{"needs a memo", suite.nilMemo},
		{"drops dst", suite.appends},
		{"writes past the target", suite.argumentsUnchanged},
		{"keeps the state", suite.argumentsNotKept},
		{"no memo for an empty state", suite.memoAlwaysOrNever},
		{"hidden state", suite.repeatable},
		{"ignores the limit", suite.limit},
		{"ignores the limit", suite.corruption},
		{"unnamed error", suite.truncation},
	} {
		if c.rule(suite{codec: &flawed{flaw: c.flaw}}) == nil {
			t.Errorf("the suite missed: %s", c.flaw)
		}
	}
}
