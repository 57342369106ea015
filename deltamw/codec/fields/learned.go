package fields

import (
	"bytes"
	"errors"
	"math"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// learned is the payload format named "fields".
type learned struct {
	schema *layout.Schema
	// tables has, for each type, where its parts begin in memo.slots: first
	// those of the table changing, then those of creating.
	tables  []int
	initial memo
	memos   sync.Pool
}

var coders = sync.Pool{New: func() any { return new(coder) }}

func newLearned(s *layout.Schema) codec.Codec {
	l, slots := &learned{schema: s}, len(s.Types)
	for _, t := range s.Types {
		l.tables = append(l.tables, slots)
		slots += 2 * t.Parts()
	}
	l.initial = memo{shared: initialShared, slots: make([]uint16, slots), owner: l}
	return l
}

func (*learned) Name() string { return "fields" }

var errForeignMemo = errors.New("the baseline's memo is of another codec or schema")

func (l *learned) begin(base codec.Baseline, decoding bool) (*coder, error) {
	from := &l.initial
	if base.Memo != nil {
		var ok bool
		if from, ok = base.Memo.(*memo); !ok || !bytes.Equal(from.owner.schema.Fingerprint, l.schema.Fingerprint) {
			return nil, errForeignMemo
		}
	}
	c := coders.Get().(*coder)
	c.decoding, c.base, c.seen, c.lastTouched, c.err = decoding, from, 0, 0, nil
	c.last, c.created = layout.Key{Type: -1}, layout.Key{Type: -1}
	c.old.Open(l.schema, base.State)
	c.resetNext(from)
	c.next.owner = l
	return c, nil
}

// resetNext gives the target's memo the models of from, and no history.
func (c *coder) resetNext(from *memo) {
	m := &c.next
	m.shared = from.shared
	m.slots = append(m.slots[:0], from.slots...)
	m.types = append(m.types[:0], from.types...)
	m.parts = append(m.parts[:0], from.parts...)
	m.entities, m.history, m.samples, m.sampleBytes = m.entities[:0], m.history[:0], m.samples[:0], m.sampleBytes[:0]
}

// finish returns the target's memo.
func (l *learned) finish(c *coder) *memo {
	if c.base == &l.initial && len(c.old.State) == 0 {
		// A full snapshot is mostly scenery, whose models would only take room.
		c.resetNext(&l.initial)
	}
	c.keepSamples()
	return c.next.saveTo(&l.memos)
}

func (c *coder) release() {
	c.enc.Reset(nil)
	c.dec.Reset(nil)
	c.base, c.next.owner, c.old, c.lastBody, c.out = nil, nil, layout.Cursor{}, nil, nil
	coders.Put(c)
}

func (l *learned) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	c, err := l.begin(base, false)
	if err != nil {
		return dst, nil, err
	}
	defer c.release()
	c.enc.Reset(dst)
	var now layout.Cursor
	now.Open(l.schema, target)
	// Each new key is sent before the old entities that precede it, so a second
	// pair of cursors looks ahead for it.
	aheadOld, aheadNow := c.old, now
	for c.err == nil {
		nextCreation(&aheadOld, &aheadNow)
		key := c.newKey(aheadNow.Key)
		for !c.old.Done() && !key.Before(c.old.Key) {
			if stays := c.old.Key == now.Key; c.oldEntity(stays, now.Body()) {
				now.Next()
			}
		}
		if aheadNow.Done() {
			break
		}
		c.newEntity(key, now.Body())
		now.Next()
		aheadNow.Next()
	}
	if c.fail(inputError(&c.old, &aheadNow)); c.err != nil {
		return dst, nil, c.err
	}
	return c.enc.Finish(), l.finish(c), nil
}

// nextCreation advances now to the next entity that old lacks.
func nextCreation(old, now *layout.Cursor) {
	for !now.Done() {
		switch {
		case old.Key == now.Key:
			old.Next()
			now.Next()
		case old.Before(now.Key):
			old.Next()
		default:
			return
		}
	}
}

func (l *learned) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	c, err := l.begin(base, true)
	if err != nil {
		return dst, nil, malformed("%w", err)
	}
	defer c.release()
	c.dec.Reset(payload)
	c.out, c.start, c.limit = dst, len(dst), limit
	for c.err == nil {
		key := c.newKey(layout.Key{})
		for c.err == nil && !c.old.Done() && !key.Before(c.old.Key) {
			c.oldEntity(false, nil)
		}
		if c.err != nil || key.Type == len(l.schema.Types) {
			break
		}
		if !c.last.Before(key) {
			return dst, nil, malformed("a new entity's key is out of order")
		}
		c.newEntity(key, nil)
	}
	if c.old.Err != nil {
		c.fail(malformed("baseline: %w", c.old.Err))
	}
	if c.err != nil {
		return dst, nil, c.err
	}
	return c.out, l.finish(c), nil
}

// typeModel returns a type's model, which is valid until the next call.
func (c *coder) typeModel(typ int) *typeModel {
	m := &c.next
	if m.slots[typ] == 0 {
		m.types = append(m.types, initialType)
		m.slots[typ] = uint16(len(m.types))
	}
	return &m.types[m.slots[typ]-1]
}

// newKey codes the key of the next new entity, or that of a finished cursor if
// there is none.
func (c *coder) newKey(key layout.Key) layout.Key {
	types, shared := len(c.next.owner.schema.Types), &c.next.shared
	from := max(c.created.Type, 0)
	gap := key.Type - from + 1
	if key.Type == types {
		gap = 0
	}
	coded := uint64(c.symbol(&shared.creation[bitOf(c.created.Type >= 0)], min(gap, escape)))
	if coded == escape {
		coded += min(c.number(&shared.typeGap, uint64(gap-escape)), uint64(types))
	}
	if coded > uint64(types-from) {
		c.fail(malformed("a new entity's type is unknown"))
	}
	if coded == 0 || c.err != nil {
		return layout.Key{Type: types}
	}
	key.Type = from + int(coded) - 1

	m := c.typeModel(key.Type)
	step := zigzag(int64(key.ID - m.lastID - 1))
	if c.flag(&m.relativeID, step < key.ID>>1) {
		key.ID = m.lastID + 1 + uint64(unzigzag(c.number(&m.id[1], step)))
	} else {
		key.ID = c.number(&m.id[0], key.ID)
	}
	generation := m.lastGeneration
	if c.flag(&m.newGeneration, key.Generation != generation) {
		step := c.number(&shared.generation, zigzag(int64(int32(key.Generation-generation)))&math.MaxUint32)
		generation += uint32(unzigzag(step))
	}
	key.Generation = generation
	m.lastID, m.lastGeneration, c.created = key.ID, generation, key
	return key
}

// recall returns what the baseline's memo has on an entity. Keys must ascend.
func (c *coder) recall(key layout.Key) (entityHistory, []partHistory) {
	for known := c.base.entities; c.seen < len(known); c.seen++ {
		e := &known[c.seen]
		if int(e.typ) > key.Type || int(e.typ) == key.Type && e.id > key.ID {
			break
		}
		if int(e.typ) == key.Type && e.id == key.ID {
			var start uint32
			if c.seen > 0 {
				start = known[c.seen-1].end
			}
			return *e, c.base.history[start:e.end]
		}
	}
	return entityHistory{id: key.ID, typ: uint16(key.Type), age: oldAge}, nil
}

func (c *coder) remember(e entityHistory) {
	if e.changes != 0 || e.age < oldAge {
		e.end = uint32(len(c.next.history))
		c.next.entities = append(c.next.entities, e)
	}
}

// context tells entities apart by their latest changes, and those without any by age.
func (e entityHistory) context() uint8 {
	if e.changes&7 != 0 || e.age >= oldAge {
		return e.changes & 7
	}
	return 8 + e.age
}

// oldEntity codes what became of the baseline's next entity, and reports whether it stays.
func (c *coder) oldEntity(stays bool, body []byte) bool {
	key, old := c.old.Key, c.old.Body()
	m := c.typeModel(key.Type)
	e, history := c.recall(key)
	context := e.context()
	c.lastTouched = c.bit(&m.touched[context][c.lastTouched], bitOf(!stays || !bytes.Equal(old, body)))
	stays = c.lastTouched == 0 || !c.flag(&m.removed[context], !stays)
	switch {
	case !stays:
		c.addSample(key, old)
	case c.lastTouched == 0:
		c.emit(c.old.Record())
		c.last, c.lastBody = key, old
		for _, h := range history {
			if h.changes = h.changes << 1 & historyMask; h.changes != 0 {
				c.next.history = append(c.next.history, h)
			}
		}
	default:
		c.record(key, changing, 0, history, old, body)
	}
	if stays {
		e.changes, e.age = (e.changes<<1|uint8(c.lastTouched))&historyMask, min(e.age+1, oldAge)
		c.remember(e)
	}
	c.old.Next()
	return stays
}
