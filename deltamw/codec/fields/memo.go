package fields

import (
	"sync"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// memo is what the learned codec knows at one snapshot. Models are made on
// first use, so it grows with what a game changes, not with its schema.
type memo struct {
	shared sharedModel
	// slots has, for each type, one more than the index of its model in types,
	// or zero. Then it has the same for parts: see learned.tables.
	slots []uint16
	types []typeModel
	parts []partModel

	// entities are those that were lately created or changed, in snapshot order.
	entities []entityHistory
	history  []partHistory

	// samples are lately created or removed entities, newest first. A new entity
	// may be coded against one.
	samples     []sample
	sampleBytes []byte

	owner *learned
}

// entityHistory is what an entity did lately.
type entityHistory struct {
	id uint64
	// end is where its parts end in memo.history.
	end uint32
	typ uint16
	// changes has a bit for each step, the latest lowest.
	changes uint8
	// age counts the steps since its creation, up to oldAge.
	age uint8
}

const (
	oldAge = 8
	// An entity or a part is forgotten after this many steps without a change.
	historySteps = 4
	historyMask  = 1<<historySteps - 1
)

// partHistory is what one part of one entity did lately.
type partHistory struct {
	// step is its last change, as a number.
	step    int64
	part    uint16
	changes uint8
	// These describe the last change: the best predictor, the size of the error
	// of the chosen one, and the kind of mode.
	best, size, kind uint8
}

type sample struct {
	layout.Key
	start, end int
}

const (
	maxSamples     = 32
	maxSampleBytes = 6 << 10
)

func (m *memo) Size() int {
	return int(unsafe.Sizeof(*m)) + held(m.slots) + held(m.types) + held(m.parts) +
		held(m.entities) + held(m.history) + held(m.samples) + held(m.sampleBytes)
}

func held[T any](s []T) int { return cap(s) * int(unsafe.Sizeof(*new(T))) }

func (m *memo) Release() { m.owner.memos.Put(m) }

// saveTo copies a working memo to one from the pool.
func (m *memo) saveTo(pool *sync.Pool) *memo {
	saved, _ := pool.Get().(*memo)
	if saved == nil {
		saved = new(memo)
	}
	*saved = memo{
		shared: m.shared, owner: m.owner,
		slots: fit(saved.slots, m.slots), types: fit(saved.types, m.types), parts: fit(saved.parts, m.parts),
		entities: fit(saved.entities, m.entities), history: fit(saved.history, m.history),
		samples: fit(saved.samples, m.samples), sampleBytes: fit(saved.sampleBytes, m.sampleBytes),
	}
	return saved
}

// fit copies src to dst. It leaves less spare room than append would, because
// a server holds thousands of memos.
func fit[T any](dst, src []T) []T {
	if cap(dst) < len(src) || held(dst) > 64<<10 && cap(dst) > 4*len(src) {
		dst = make([]T, 0, len(src)+len(src)/16)
	}
	return append(dst[:0], src...)
}
