package fields

import (
	"bytes"
	"errors"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// learned is the payload format named "fields".
type learned struct {
	schema *layout.Schema
	// tables says, for each type, where its two tables lie in a memo.
	tables  [][2]table
	initial memo
	memos   sync.Pool
}

// table locates one type's models for changing or for creating: its first
// entry in memo.slots, and its first word in memo.known.
type table struct{ slot, word int }

func newLearned(s *layout.Schema) codec.Codec {
	l := &learned{schema: s, tables: make([][2]table, len(s.Types))}
	next := table{slot: len(s.Types)}
	for i, t := range s.Types {
		for j := range l.tables[i] {
			l.tables[i][j] = next
			next = table{next.slot + t.Parts(), next.word + t.Words()}
		}
	}
	l.initial = memo{shared: initialShared, slots: make([]uint16, next.slot), known: make([]uint64, next.word), owner: l}
	return l
}

func (*learned) Name() string { return "fields" }

var (
	coders         = sync.Pool{New: func() any { return new(coder) }}
	errForeignMemo = errors.New("the baseline's memo is of another codec or schema")
)

func (l *learned) begin(base codec.Baseline, decoding bool) (*coder, error) {
	from := &l.initial
	if base.Memo != nil {
		var ok bool
		if from, ok = base.Memo.(*memo); !ok || !bytes.Equal(from.owner.schema.Fingerprint, l.schema.Fingerprint) {
			return nil, errForeignMemo
		}
	}
	c := coders.Get().(*coder)
	c.walk = walk{types: l.schema.Types, tables: l.tables, base: from, last: layout.Key{Type: -1}}
	c.decoding, c.full = decoding, base.Memo == nil && len(base.State) == 0
	c.old.Open(l.schema, base.State)
	c.next, c.entities, c.history = l.spareMemo(), c.entities[:0], c.history[:0]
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
			at, more = now.End, c.step(create, &now)
		case now.Key != old.Key:
			c.step(remove, nil)
		case old.Done():
			more = c.step(keep, nil)
		default:
			at, more = now.End, c.step(change, &now)
		}
	}
	if c.fail(inputError(old, &now)); c.err == nil {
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
	c.out, c.start, c.limit = dst, len(dst), limit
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
