// Package learned is tickdelta's default codec. It needs no schema and no
// training: it follows the baseline through shifts and reorderings, remembers
// which bytes have been changing and how, and range-codes only the surprises.
// What it has learned is stored beside each baseline as its [codec.Memo].
//
// It is also a [codec.Streamer]: one model then serves all messages of a
// connection, and each is coded against the earlier ones that it is most like.
//
// docs/codecs/learned.md and learned-stream.md explain the two forms.
package learned

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned/internal/stream"
)

// maxState keeps every position in a window of two states within an int32.
const maxState = 1 << 29

var errForeignMemo = errors.New("learned: the baseline's memo belongs to another codec")

var (
	encoders = sync.Pool{New: func() any { return new(encoder) }}
	decoders = sync.Pool{New: func() any { return new(decoder) }}
)

// New returns the codec named "learned", which is a [codec.Streamer] too. It
// handles states of up to 512 MiB.
func New() codec.Codec { return learned{} }

type learned struct{}

func (learned) Name() string { return "learned" }

func (learned) NewEncoder() codec.StreamEncoder { return stream.NewEncoder() }
func (learned) NewDecoder() codec.StreamDecoder { return stream.NewDecoder() }

func (learned) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	known, err := memoOf(base)
	if err != nil {
		return dst, nil, err
	}
	if len(target) > maxState {
		return dst, nil, fmt.Errorf("learned: state is %d bytes, the most is %d: %w", len(target), maxState, codec.ErrTooLarge)
	}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.begin(base.State, known)
	dst = e.encode(dst, target)
	return dst, e.end(), nil
}

func (learned) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	known, err := memoOf(base)
	if err != nil {
		return dst, nil, err
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.begin(base.State, known)
	if err := d.decode(payload, min(limit, maxState)); err != nil {
		memos.Put(d.next)
		d.forget()
		return dst, nil, err
	}
	return append(dst, d.window[d.baseLen:d.pos]...), d.end(), nil
}

func memoOf(base codec.Baseline) (*memo, error) {
	if len(base.State) > maxState {
		return nil, fmt.Errorf("learned: baseline is %d bytes, the most is %d: %w", len(base.State), maxState, codec.ErrTooLarge)
	}
	if base.Memo == nil {
		return initialMemo, nil
	}
	m, ok := base.Memo.(*memo)
	if !ok {
		return nil, errForeignMemo
	}
	if m.length != len(base.State) {
		return nil, fmt.Errorf("learned: the baseline has %d bytes, but its memo is of a state of %d", len(base.State), m.length)
	}
	return m, nil
}
