// Package protobuf is a codec for states and messages in the protobuf wire
// format. It needs no .proto file and no generated code: it finds the fields
// and the repeated entities in the bytes, follows each entity from one state to
// the next in whatever order they come, and predicts each of its numbers.
//
// Any bytes come back exactly. A short prefix or length framing before a message
// is understood, and what is not protobuf goes as the default codec would send it.
//
// docs/guides/protobuf.md explains it, and docs/codecs/protobuf-format.md specifies the format.
package protobuf

import (
	"encoding/binary"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
)

// New returns the codec named "protobuf". It is also a [codec.Streamer].
func New() codec.Codec { return protobuf{} }

type protobuf struct{}

// fallback carries whatever is not protobuf.
var fallback = learned.New().(codec.Streamer)

func (protobuf) Name() string { return "protobuf" }

func memoOf(base codec.Baseline) (*memo, error) {
	if base.Memo == nil {
		return &initialMemo, nil
	}
	known, ours := base.Memo.(*memo)
	if !ours {
		return nil, errForeignMemo
	}
	return known, nil
}

func (protobuf) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	known, err := memoOf(base)
	if err != nil {
		return dst, nil, err
	}
	taken := routeDefault
	if known.table != nil || known.benched == 0 && worthLooking(known.misses) {
		payload, next := encodeState(dst, known, target)
		if next != nil && !outrun(next.table, base.State, target, len(payload)-len(dst)) {
			return markRoute(payload, len(dst), next.route, known.route), next.inherit(known).seal(), nil
		}
		if next != nil {
			next.Release()
			taken = routeForget
		}
	}
	payload, inner, err := fallback.Encode(dst, known.wholeBaseline(base.State), target)
	if err != nil {
		return dst, nil, err
	}
	return markRoute(payload, len(dst), taken, known.route), afterDefault(known, taken, inner), nil
}

func afterDefault(known *memo, taken route, inner codec.Memo) *memo {
	next := newMemo(routeDefault)
	next.misses = known.misses + 1
	next.benched = max(known.benched-1, 0)
	if taken == routeForget {
		next.benched = benchedStates
	}
	next.inner = inner
	return next.seal()
}

// encodeState codes a state as records. It returns no memo if the state is not
// protobuf, or is more than a table can hold.
func encodeState(dst []byte, known *memo, target []byte) ([]byte, *memo) {
	w := borrowWorkspace()
	defer w.release()
	t, hint := w.parseState(known, target)
	if t == nil {
		return dst, nil
	}
	next := newMemo(routeRecords)
	next.table = t
	if err := w.encodeRecords(hint, nil); err != nil {
		next.Release()
		return dst, nil
	}
	if len(w.parser.loose) == 0 {
		return append(dst, w.records...), next
	}

	next.route = routeBoth
	for _, v := range w.parser.loose {
		next.loose = binary.AppendUvarint(next.loose, uint64(v.end-v.start))
		next.loose = append(next.loose, target[v.start:v.end]...)
	}
	var err error
	w.loosePayload, next.inner, err = fallback.Encode(w.loosePayload[:0], known.looseBaseline(), next.loose)
	if err != nil {
		next.Release()
		return dst, nil
	}
	return joinBoth(dst, w.loosePayload, w.records), next
}

// parseState parses a state by the baseline's framing, or else by one that it finds.
// It returns the state's table, or nil if neither fits.
func (w *workspace) parseState(known *memo, state []byte) (*table, framing) {
	if known.table != nil {
		t := known.successorTable()
		hint := t.framing
		w.beginParsing(t, state)
		if len(state) == 0 || w.parser.frames(&hint, nil, 0, len(state)) {
			return t, hint
		}
		t.release()
		if w.parser.full {
			return nil, hint
		}
	}
	hint, score := detect(state)
	if score < strongEvidence {
		return nil, hint
	}
	t := known.successorTable()
	w.beginParsing(t, state)
	if !w.parser.frames(&hint, nil, 0, len(state)) {
		t.release()
		return nil, hint
	}
	return t, hint
}

func (protobuf) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	known, err := memoOf(base)
	if err != nil {
		return dst, nil, err
	}
	taken, payload := cutRoute(payload, known.route)
	switch taken {
	case routeStored:
		return dst, nil, errMalformed
	case routeDefault, routeForget:
		state, inner, err := fallback.Decode(dst, known.wholeBaseline(base.State), payload, limit)
		if err != nil {
			return dst, nil, err
		}
		return state, afterDefault(known, taken, inner), nil
	}
	next := newMemo(taken)
	state, err := decodeState(dst, known, next, payload, min(limit, maxSource))
	if err != nil {
		next.Release()
		return dst, nil, err
	}
	return state, next.inherit(known).seal(), nil
}

func decodeState(dst []byte, known, next *memo, payload []byte, limit int) ([]byte, error) {
	w := borrowWorkspace()
	defer w.release()
	w.loose.Reset()
	if next.route == routeBoth {
		loosePayload, records, err := cutSized(payload)
		if err != nil {
			return nil, err
		}
		payload = records
		// The length before a value is never longer than what the value adds to the state.
		next.loose, next.inner, err = fallback.Decode(next.loose, known.looseBaseline(), loosePayload, 2*limit)
		if err != nil {
			return nil, err
		}
		if err := splitLoose(&w.loose, next.loose); err != nil {
			return nil, err
		}
	}
	next.table = known.successorTable()
	out := output{bytes: dst, end: len(dst) + min(limit, math.MaxInt-len(dst)), loose: w.loose}
	err := w.decodeRecords(next.table, payload, out)
	return w.coder.output.bytes, err
}

// splitLoose adds each value that stands behind a length in b to a block.
func splitLoose(values *codec.Block, b []byte) error {
	for len(b) > 0 {
		value, rest, err := cutSized(b)
		if err != nil || len(values.Entries) == maxWeight {
			return errMalformed
		}
		values.Add(0, 0, value)
		b = rest
	}
	return nil
}
