package schematest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Entity is an entity as plain Go values.
type Entity struct {
	Type       int
	ID         uint64
	Generation uint32
	Owner      uint64
	Fields     Struct
}

// World is a set of entities that come, change and go.
type World struct {
	Types    []schema.Type
	Entities []*Entity
	// ASCII keeps strings to characters that every language reads alike.
	ASCII bool
	rng   *rand.Rand
	gone  []*Entity
}

// NewWorld returns an empty world.
func NewWorld(rng *rand.Rand, types []schema.Type) *World { return &World{Types: types, rng: rng} }

// Step advances the world by one tick.
func (w *World) Step() {
	rng := w.rng
	alive := map[string]*Entity{}
	add := func(e *Entity) { alive[fmt.Sprint(e.Type, e.ID)] = e }
	for _, e := range w.Entities {
		switch n := rng.IntN(20); {
		case n == 0:
			w.gone = append(w.gone, e)
			continue
		case n == 1:
			e.Generation += pick[uint32](rng, 1, math.MaxUint32)
		case n < 12:
			e.Fields = w.changed(w.Types[e.Type].Fields, e.Fields, 4)
		}
		add(e)
	}
	for n := rng.IntN(2) + max(0, 6-len(alive)); n > 0; n-- {
		if len(w.gone) > 0 && rng.IntN(3) == 0 {
			add(pick(rng, w.gone...))
			continue
		}
		e := &Entity{Type: rng.IntN(len(w.Types)), Owner: rng.Uint64N(3)}
		e.ID = pick(rng, rng.Uint64N(8), rng.Uint64N(300), rng.Uint64(), math.MaxUint64)
		fields := w.Types[e.Type].Fields
		e.Fields = w.changed(fields, make(Struct, len(fields)), 1)
		add(e)
	}
	w.Entities = w.Entities[:0]
	for _, key := range slices.Sorted(maps.Keys(alive)) {
		w.Entities = append(w.Entities, alive[key])
	}
}

// AddTo adds the world to a builder whose schema has the given types, which
// are the world's own or fewer.
func (w *World) AddTo(b *schema.Builder, types []schema.Type) {
	for _, e := range w.Entities {
		if e.Type < len(types) {
			row := b.Add(e.Type, e.ID, e.Generation)
			row.SetOwner(e.Owner)
			setFields(row.Field, types[e.Type].Fields, e.Fields)
		}
	}
}

func setFields(slotOf func(index int) schema.Slot, fields []schema.Field, values Struct) {
	for i, f := range fields {
		if values[i] == nil {
			continue
		}
		slot := slotOf(i)
		if f.Key == "" {
			setValues(slot, f, values[i])
			continue
		}
		// Backwards, so that the builder has to sort them.
		for _, entry := range slices.Backward(values[i]) {
			key, value := slot.Put()
			set(key, f, entry.(Entry).Key)
			setValues(value, f, entry.(Entry).Values)
		}
	}
}

func setValues(slot schema.Slot, f schema.Field, values []any) {
	for i, v := range values {
		switch {
		case f.List:
			set(slot.Append(), f, v)
		case f.Len > 0:
			set(slot.At(i), f, v)
		default:
			set(slot, f, v)
		}
	}
}

func set(slot schema.Slot, f schema.Field, value any) {
	switch v := value.(type) {
	case bool:
		slot.SetBool(v)
	case int64:
		slot.SetInt(v)
	case uint64:
		slot.SetUint(v)
	case float32:
		slot.SetFloat32(v)
	case float64:
		slot.SetFloat64(v)
	case [4]float64:
		slot.SetQuaternion(v)
	case string:
		slot.SetString(v)
	case time.Time:
		slot.SetTime(v)
	case time.Duration:
		slot.SetDuration(v)
	case Struct:
		setFields(slot.Field, f.Fields, v)
	}
}
