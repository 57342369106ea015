package protobuf

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// memo is what both ends have learned up to one state.
type memo struct {
	route route
	// misses counts the states that went to the default codec since a table last proved
	// lasting. benched is how many more states must go to it because it won a race. Both are
	// only hints to the encoder.
	misses  uint32
	benched int
	// table is nil after routeDefault.
	table *table
	// inner is the default codec's memo. After routeDefault it belongs to the whole state, and
	// after routeBoth it belongs to loose.
	inner codec.Memo
	// loose holds the state's loose values, each behind its length.
	loose []byte
}

var (
	initialMemo memo
	memos       = sync.Pool{New: func() any { return new(memo) }}
	// tables has a pool for each size of table. With a single pool, a game that has both large
	// and small states would keep trimming and growing the tables.
	tables [64]sync.Pool
)

// poolFor returns the pool for tables of a size. There are eight pools for each doubling of
// the size.
func poolFor(size int) *sync.Pool {
	doublings := bits.Len(uint(size)) - 4
	return &tables[(doublings*8+size>>doublings)%len(tables)]
}

func (t *table) release() { poolFor(t.size()).Put(t) }

func newMemo(taken route) *memo {
	m := memos.Get().(*memo)
	m.route = taken
	return m
}

func (m *memo) Size() int {
	size := int(unsafe.Sizeof(*m)) + withSlack(len(m.loose))
	if m.table != nil {
		size += m.table.size()
	}
	if m.inner != nil {
		size += m.inner.Size()
	}
	return size
}

func (m *memo) Release() {
	if m.table != nil {
		m.table.release()
	}
	if m.inner != nil {
		m.inner.Release()
	}
	*m = memo{loose: m.loose[:0]}
	memos.Put(m)
}

// successorTable returns a table of the caller's own, equal to the memo's.
func (m *memo) successorTable() *table {
	if m.table == nil {
		t := borrowTable(new(table).size())
		t.reset()
		return t
	}
	t := borrowTable(m.table.size())
	t.copyFrom(m.table)
	return t
}

func borrowTable(size int) *table {
	if t, ok := poolFor(size).Get().(*table); ok {
		return t
	}
	return newTable()
}

// wholeBaseline returns the default codec's baseline for routeDefault.
func (m *memo) wholeBaseline(state []byte) codec.Baseline {
	if m.route != routeDefault {
		return codec.Baseline{State: state}
	}
	return codec.Baseline{State: state, Memo: m.inner}
}

// looseBaseline returns the default codec's baseline for routeBoth.
func (m *memo) looseBaseline() codec.Baseline {
	if m.route != routeBoth {
		return codec.Baseline{}
	}
	return codec.Baseline{State: m.loose, Memo: m.inner}
}

// inherit keeps the count of misses until the table has lasted for a while. Each new table
// costs as much as a full snapshot. So if states are protobuf only now and then, the encoder
// must try a new table ever more rarely.
func (m *memo) inherit(known *memo) *memo {
	const lasting = 32
	if m.table.now < lasting {
		m.misses = known.misses
	}
	return m
}

// seal finishes a memo. Its buffers came from pools and may be larger than Size reports, so
// seal trims them.
func (m *memo) seal() *memo {
	m.loose = trimmed(m.loose, len(m.loose))
	if m.table != nil {
		m.table.trim()
	}
	return m
}
