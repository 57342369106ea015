package packed

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// After this many steps in one form, the baseline of the other saves too little
// to be worth its memory.
const keepOtherFor = 256

// Codec codes split states with one codec, and all others with a second. A
// payload is a split state's checksum or a zero byte, then that codec's payload.
//
// Its memo keeps the last baseline of the form that is not in use, so a stream
// that changes form and back goes on with deltas.
type Codec struct {
	name         string
	split, whole codec.Codec
}

// NewCodec returns a Codec. The name must differ wherever the two codecs do.
func NewCodec(name string, split, whole codec.Codec) *Codec {
	return &Codec{name: name, split: split, whole: whole}
}

// Name implements [codec.Codec].
func (c *Codec) Name() string { return c.name }

// Encode implements [codec.Codec].
func (c *Codec) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	if isSplit(target) {
		out, inner, err := c.split.Encode(append(dst, target[:sumSize]...), baseline(base, true), target[sumSize:])
		if err == nil {
			return out, nextMemo(base, true, inner), nil
		}
	}
	out, inner, err := c.whole.Encode(append(dst, 0), baseline(base, false), target)
	if err != nil {
		return dst, nil, err
	}
	return out, nextMemo(base, false, inner), nil
}

// Decode implements [codec.Codec].
func (c *Codec) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	var out []byte
	var inner codec.Memo
	var err error
	split := isSplit(payload)
	switch {
	case split && limit < sumSize:
		err = fmt.Errorf("%w: the limit is %d bytes", codec.ErrTooLarge, limit)
	case split:
		out, inner, err = c.split.Decode(append(dst, payload[:sumSize]...), baseline(base, true), payload[sumSize:], limit-sumSize)
	case len(payload) > 0 && payload[0] == 0:
		out, inner, err = c.whole.Decode(dst, baseline(base, false), payload[1:], limit)
	default:
		err = fmt.Errorf("%w: it is neither split nor whole", codec.ErrMalformed)
	}
	if err != nil {
		return dst, nil, err
	}
	return out, nextMemo(base, split, inner), nil
}

type memo struct {
	split bool
	inner codec.Memo
	// lent says that later memos hold inner, which is then left to the garbage collector.
	lent atomic.Bool

	other codec.Baseline
	steps int
}

var memos = sync.Pool{New: func() any { return new(memo) }}

func (m *memo) Size() int {
	size := 96 + len(m.other.State)
	for _, held := range [...]codec.Memo{m.inner, m.other.Memo} {
		if held != nil {
			size += held.Size()
		}
	}
	return size
}

func (m *memo) Release() {
	if m.inner != nil && !m.lent.Load() {
		m.inner.Release()
	}
	*m = memo{}
	memos.Put(m)
}

func isSplitBase(base codec.Baseline) bool {
	if m, ok := base.Memo.(*memo); ok {
		return m.split && isSplit(base.State)
	}
	return isSplit(base.State)
}

// baseline returns what the codec of one form starts from.
func baseline(base codec.Baseline, split bool) codec.Baseline {
	m, ok := base.Memo.(*memo)
	if !ok {
		m = new(memo)
	}
	switch {
	case split != isSplitBase(base):
		return m.other
	case split:
		return codec.Baseline{State: base.State[sumSize:], Memo: m.inner}
	}
	return codec.Baseline{State: base.State, Memo: m.inner}
}

func nextMemo(base codec.Baseline, split bool, inner codec.Memo) *memo {
	next := memos.Get().(*memo)
	next.split, next.inner = split, inner
	from, hasMemo := base.Memo.(*memo)
	if split != isSplitBase(base) {
		next.other = baseline(base, !split)
		next.other.State = slices.Clone(next.other.State)
		if hasMemo {
			from.lent.Store(true)
		}
	} else if hasMemo && from.steps < keepOtherFor {
		next.other, next.steps = from.other, from.steps+1
	}
	return next
}
