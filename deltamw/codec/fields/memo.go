package fields

import "unsafe"

// memo is what the formats "fields" and "fields2" have learned up to one snapshot. Models are
// made on first use, so a memo grows with what the game changes, and not with the size of its
// schema.
type memo struct {
	shared sharedModel
	// slots begins with an entry for each type: 1 plus the index of the type's model in types,
	// or 0 if it has none. After those come the types' tables, each with the index in parts of
	// each part's model.
	slots []uint16
	// known has, table by table, a bit for each part that has a model.
	known []uint64
	types []typeModel
	parts []partModel
	// edits has a model for each part that has been coded as edits.
	edits []editModel

	// entities are those that were lately created or changed, in snapshot order.
	entities []entityHistory
	// history has three things for each of those entities that changed in the last two steps:
	// the mask of the parts that changed in the last step, the mask for the step before, and
	// how far each lane of the first mask moved.
	history []uint64

	samples samples
	owner   *learned
}

// entityHistory is what an entity did lately.
type entityHistory struct {
	id uint64
	// end is where its words end in memo.history.
	end  uint32
	typ  uint16
	life life
}

type life struct {
	// changes has a bit for each of the last three steps, the latest lowest.
	changes uint8
	// age counts the steps since its creation, up to oldAge.
	age uint8
}

const (
	oldAge         = 8
	entityContexts = 8 + oldAge
)

// context tells entities apart by their latest changes, and those without any by age.
func (e life) context() uint8 {
	if e.changes != 0 || e.age >= oldAge {
		return e.changes % entityContexts
	}
	return (8 + e.age) % entityContexts
}

func (m *memo) Size() int {
	return int(unsafe.Sizeof(*m)) + held(m.slots) + held(m.known) + held(m.types) + held(m.parts) + held(m.edits) +
		held(m.entities) + held(m.history) + held(m.samples.list) + held(m.samples.bytes)
}

func (m *memo) Release() {
	if m != &m.owner.initial {
		m.owner.memos.Put(m)
	}
}

var (
	typeBuffers   buffers[typeModel]
	partBuffers   buffers[partModel]
	editBuffers   buffers[editModel]
	entityBuffers buffers[entityHistory]
	wordBuffers   buffers[uint64]
	sampleBuffers buffers[sample]
	byteBuffers   buffers[byte]
)

// inherit gives m the models and samples of from, which is of the same schema.
func (m *memo) inherit(from *memo) {
	m.shared = from.shared
	copy(m.slots, from.slots)
	copy(m.known, from.known)
	m.types = typeBuffers.clone(m.types, from.types)
	m.parts = partBuffers.clone(m.parts, from.parts)
	m.edits = editBuffers.clone(m.edits, from.edits)
	m.samples.inherit(&from.samples)
}

// seal gives m its history, and the capacities that go with its lengths.
func (m *memo) seal(entities []entityHistory, history []uint64) {
	m.entities = entityBuffers.clone(m.entities, entities)
	m.history = wordBuffers.clone(m.history, history)
	m.samples.list = sampleBuffers.resize(m.samples.list, len(m.samples.list))
	m.samples.bytes = byteBuffers.resize(m.samples.bytes, len(m.samples.bytes))
}

func (m *memo) addType(typ int) {
	m.types = append(typeBuffers.room(m.types, 1), initialType)
	m.slots[typ] = uint16(len(m.types))
}
