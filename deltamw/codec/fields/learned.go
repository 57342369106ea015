package fields

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// learned is the payload formats named "fields" and "fields2".
type learned struct {
	schema *layout.Schema
	// editAll is set for "fields2", which codes every blob as edits. "fields"
	// does that only within maps and lists of structs.
	editAll bool
	// places says where the models of each type lie in a memo: first those of the
	// schema's types, by their index, and then those of the types of rows.
	places  []place
	initial memo
	memos   sync.Pool
}

type place struct {
	tables [2]table
	// rows has, for each blob that is coded as rows, the index of their place.
	rows []int
}

// table locates one type's models for changing or for creating: its first
// entry in memo.slots, and its first word in memo.known.
type table struct{ slot, word int }

func newFields(s *layout.Schema) codec.Codec  { return newLearned(s, false) }
func newFields2(s *layout.Schema) codec.Codec { return newLearned(s, true) }

func newLearned(s *layout.Schema, editAll bool) *learned {
	l := &learned{schema: s, editAll: editAll}
	types := slices.Clone(s.Types)
	for i := 0; i < len(types); i++ {
		rows := make([]int, len(types[i].Blobs))
		for j, blob := range types[i].Blobs {
			if blob.Row != nil && (editAll || blob.Nested || i >= len(s.Types)) {
				rows[j] = len(types)
				types = append(types, blob.Row)
			}
		}
		l.places = append(l.places, place{rows: rows})
	}
	next := table{slot: len(types)}
	for i, t := range types {
		for j := range l.places[i].tables {
			l.places[i].tables[j] = next
			next = table{next.slot + t.Parts(), next.word + t.Words()}
		}
	}
	l.initial = memo{shared: initialShared, slots: make([]uint16, next.slot), known: make([]uint64, next.word), owner: l}
	return l
}

func (l *learned) Name() string {
	if l.editAll {
		return "fields2"
	}
	return "fields"
}

var (
	coders         = sync.Pool{New: func() any { return new(coder) }}
	errForeignMemo = errors.New("the baseline's memo is of another codec or schema")
)

func (l *learned) begin(base codec.Baseline, decoding bool) (*coder, error) {
	from := &l.initial
	if base.Memo != nil {
		var ok bool
		from, ok = base.Memo.(*memo)
		if !ok || from.owner.editAll != l.editAll || !bytes.Equal(from.owner.schema.Fingerprint, l.schema.Fingerprint) {
			return nil, errForeignMemo
		}
	}
	c := coders.Get().(*coder)
	c.walk = walk{types: l.schema.Types, places: l.places, editAll: l.editAll, base: from, last: layout.Key{Type: -1}}
	c.decoding = decoding
	c.full = base.Memo == nil && len(base.State) == 0
	c.old.Open(l.schema, base.State)
	c.entities = c.entities[:0]
	c.history = c.history[:0]
	c.next = l.spareMemo()
	c.next.inherit(from)
	return c, nil
}

func (l *learned) spareMemo() *memo {
	if m, ok := l.memos.Get().(*memo); ok {
		return m
	}
	return &memo{slots: make([]uint16, len(l.initial.slots)), known: make([]uint64, len(l.initial.known)), owner: l}
}

// finish ends the use of c, and returns the target's memo unless c failed.
func (l *learned) finish(c *coder) (codec.Memo, error) {
	next, err := c.next, c.err
	// A full snapshot is mostly scenery, whose models would only take room.
	if err != nil || c.full {
		next.Release()
		next = &l.initial
	} else {
		next.seal(c.entities, c.history)
	}
	c.enc.Reset(nil)
	c.dec.Reset(nil)
	c.walk = walk{}
	coders.Put(c)
	if err != nil {
		return nil, err
	}
	return next, nil
}

func (l *learned) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	layout.Prefetch(target)
	layout.Prefetch(base.State)
	c, err := l.begin(base, false)
	if err != nil {
		return dst, nil, err
	}
	c.enc.Reset(dst)
	old := &c.old
	var now layout.Cursor
	now.Open(l.schema, target)
	// Records that are the same in both states are parsed only in the baseline.
	for at, more := 0, true; more && c.err == nil && now.Err == nil; {
		if !old.Done() && bytes.HasPrefix(target[at:], old.Record()) {
			at += old.End - old.Start
			c.step(keep, nil)
			continue
		}
		if now.Start != at {
			now.Key, now.End = c.last, at
			now.Next()
		}
		switch {
		case now.Before(old.Key):
			at = now.End
			more = c.step(create, &now)
		case now.Key != old.Key:
			c.step(remove, nil)
		case old.Done():
			more = c.step(keep, nil)
		default:
			at = now.End
			more = c.step(change, &now)
		}
	}
	c.fail(inputError(old, &now))
	if c.err == nil {
		dst = c.enc.Finish()
	}
	next, err := l.finish(c)
	return dst, next, err
}

func (l *learned) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	c, err := l.begin(base, true)
	if err != nil {
		return dst, nil, malformed("%w", err)
	}
	c.dec.Reset(payload)
	c.out = dst
	c.start, c.limit = len(dst), limit
	var unknown layout.Cursor
	for more := true; more && c.err == nil; {
		more = c.step(keep, &unknown)
	}
	if c.old.Err != nil {
		c.fail(malformed("baseline: %w", c.old.Err))
	}
	if c.err == nil {
		dst = c.out
	}
	next, err := l.finish(c)
	return dst, next, err
}
