package schema

import (
	"reflect"
	"sync"
	"unsafe"
)

// mapAccessor is what an accessor needs for a Go map, whose entries have no address.
type mapAccessor struct {
	key accessor
	// scratch holds a *mapEntry for each goroutine that is using the binding.
	scratch sync.Pool
}

// mapEntry has variables into which one entry at a time is copied.
type mapEntry struct {
	iterator   reflect.MapIter
	key, value reflect.Value
	// keyAt and valueAt are the addresses of the variables.
	keyAt, valueAt unsafe.Pointer
}

func newMapAccessor(t reflect.Type, key *field) *mapAccessor {
	m := &mapAccessor{key: accessor{member: member{value: t.Key()}, field: key, kind: t.Key().Kind(), size: t.Key().Size()}}
	m.scratch.New = func() any {
		key, value := reflect.New(t.Key()), reflect.New(t.Elem())
		return &mapEntry{key: key.Elem(), value: value.Elem(), keyAt: key.UnsafePointer(), valueAt: value.UnsafePointer()}
	}
	return m
}

// release returns e to the pool, holding nothing of the game's.
func (m *mapAccessor) release(e *mapEntry) {
	e.iterator.Reset(reflect.Value{})
	e.key.SetZero()
	e.value.SetZero()
	m.scratch.Put(e)
}

func (a *accessor) writeMap(slot Slot, p unsafe.Pointer) {
	e := a.entries.scratch.Get().(*mapEntry)
	defer a.entries.release(e)
	e.iterator.Reset(reflect.NewAt(a.collection, p).Elem())
	for e.iterator.Next() {
		e.key.SetIterKey(&e.iterator)
		e.value.SetIterValue(&e.iterator)
		key, value := slot.Put()
		a.entries.key.writeValue(key, e.keyAt)
		a.writeArray(value, e.valueAt)
	}
}

func (a *accessor) readMap(v Value, p unsafe.Pointer) *accessor {
	target := reflect.NewAt(a.collection, p).Elem()
	if target.IsNil() && len(v.data) > 0 {
		target.Set(reflect.MakeMapWithSize(a.collection, v.Len()))
	}
	target.Clear()
	e := a.entries.scratch.Get().(*mapEntry)
	defer a.entries.release(e)
	for key, value := range v.Entries() {
		// The map keeps what the last value points to.
		e.value.SetZero()
		if misfit := a.entries.key.readValue(key, e.keyAt); misfit != nil {
			return misfit
		}
		if misfit := a.readValues(value, e.valueAt); misfit != nil {
			return misfit
		}
		target.SetMapIndex(e.key, e.value)
	}
	return nil
}
