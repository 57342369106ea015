package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// accessor reads and writes one member of a struct through a pointer to it.
// All of the package's unsafe code is here, in maps.go and in binding.go.
type accessor struct {
	member
	field *field
	kind  reflect.Kind
	size  uintptr
	// verbatim is set where the struct's bytes are the record's.
	verbatim bool
	// wFirst is set for a quaternion that is a struct of W, X, Y, Z.
	wFirst bool
	// inner is for the members of a Struct, and entries for a map.
	inner   accessors
	entries *mapAccessor
}

// accessors are those of one struct.
type accessors []accessor

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// newAccessors ties each member to the field that has its name.
func newAccessors(typeName string, members []member, fields []field) (accessors, error) {
	var all accessors
	for _, m := range members {
		index := slices.IndexFunc(fields, func(f field) bool { return f.def.Name == m.def.Name })
		if index < 0 {
			return nil, fieldError(typeName, m.path, errors.New("the schema's type has no such field"))
		}
		a, err := newAccessor(m, &fields[index])
		if err != nil {
			return nil, fieldError(typeName, m.path, err)
		}
		value := a.field
		if value.row != nil {
			value = value.row.value()
		}
		a.inner, err = newAccessors(typeName, m.members, value.members)
		if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

func newAccessor(m member, f *field) (accessor, error) {
	a := accessor{member: m, field: f, kind: m.value.Kind(), size: m.value.Size()}
	var fits bool
	switch own := kindOf(m.value, ""); f.def.Kind {
	case Int, Uint:
		fits = own == f.def.Kind && f.def.Bits <= portableBits(m.value)
		a.verbatim = f.def.Bits == 8*int(a.size)
	case Float32, Float64:
		fits = own == f.def.Kind
		a.verbatim = true
	case Quantized, Angle:
		fits = kindOf(m.value, f.def.Kind) != ""
	case Quaternion:
		fits = isFourFloats(m.value)
		a.wFirst = fits && a.kind == reflect.Struct && strings.EqualFold(m.value.Field(0).Name, "w")
	case String, Bytes:
		fits = own == String || own == Bytes
	case Duration:
		fits = a.kind == reflect.Int64
	case Struct:
		fits = m.def.Kind == Struct
	default:
		fits = own == f.def.Kind
	}
	if !fits || !sameShape(&m.def, &f.def) {
		return a, fmt.Errorf("the schema has %s, which the struct's field of %v cannot hold", f.Shape, m.declared)
	}
	if len(m.def.Visible) > 0 && !f.Restricted {
		return a, errors.New("its tag restricts it, but the schema shows it to everyone")
	}
	if f.Keyed {
		a.entries = newMapAccessor(m.collection, f.row.key())
	}
	a.verbatim = a.verbatim && littleEndian && !f.List && !f.HasStatus()
	return a, nil
}

// sameShape reports whether a struct's member has the shape of a stored field.
func sameShape(member, stored *Field) bool {
	return member.List == stored.List && member.Optional == stored.Optional && max(member.Len, 1) == max(stored.Len, 1) &&
		member.Key == stored.Key && member.KeyBits >= stored.KeyBits
}

// sliceHeader views any slice. The length counts the slice's own elements.
func sliceHeader(p unsafe.Pointer) *[]byte { return (*[]byte)(p) }

// perItem returns the number of values in the member, or in each item of its list or map.
func (a *accessor) perItem() int { return max(a.def.Len, 1) }

// write sets the fields, in the body of a slot, from the struct at p.
func (all accessors) write(in Slot, p unsafe.Pointer) {
	for i := range all {
		a := &all[i]
		member := unsafe.Add(p, a.offset)
		if f := a.field; a.verbatim {
			copy(in.body.lanes[f.Values:], unsafe.Slice((*byte)(member), f.End-f.Values))
		} else {
			a.write(in, member)
		}
	}
}

func (a *accessor) write(in Slot, p unsafe.Pointer) {
	f := a.field
	if f.Optional {
		p = *(*unsafe.Pointer)(p)
	}
	if p == nil || !in.usable() {
		return
	}
	slot := in.enter(f)
	switch {
	case f.Keyed:
		a.writeMap(slot, p)
	case f.List:
		list := *sliceHeader(p)
		first := unsafe.Pointer(unsafe.SliceData(list))
		for i := range uintptr(len(list) * a.perItem()) {
			a.writeValue(slot.Append(), unsafe.Add(first, i*a.size))
		}
	default:
		a.writeArray(slot, p)
	}
}

// writeArray sets the values of an array, or a single value.
func (a *accessor) writeArray(slot Slot, p unsafe.Pointer) {
	for i := range a.perItem() {
		slot.at = i
		a.writeValue(slot, unsafe.Add(p, uintptr(i)*a.size))
	}
}

func (a *accessor) writeValue(slot Slot, p unsafe.Pointer) {
	switch a.field.def.Kind {
	case Struct:
		if slot.usable() {
			a.inner.write(slot, p)
		}
	case Time:
		slot.SetTime(*(*time.Time)(p))
	case Duration:
		slot.SetDuration(*(*time.Duration)(p))
	default:
		a.writePlain(slot, p)
	}
}

// writePlain sets a value that the kind of its Go type explains.
func (a *accessor) writePlain(slot Slot, p unsafe.Pointer) {
	switch a.kind {
	case reflect.Bool:
		slot.SetBool(*(*bool)(p))
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		unused := 64 - 8*a.size
		slot.SetInt(int64(loadUint(p, a.size)<<unused) >> unused)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		slot.SetUint(loadUint(p, a.size))
	case reflect.Float32:
		slot.SetFloat32(*(*float32)(p))
	case reflect.Float64:
		slot.SetFloat64(*(*float64)(p))
	case reflect.String:
		slot.SetString(*(*string)(p))
	case reflect.Slice:
		slot.SetBytes(*(*[]byte)(p))
	default:
		slot.SetQuaternion(a.loadQuaternion(p))
	}
}

// read sets the struct at p from a body. Like the methods below, it returns the
// accessor of a value that did not fit this platform's int, or nil.
func (all accessors) read(body []byte, p unsafe.Pointer) *accessor {
	for i := range all {
		a := &all[i]
		member := unsafe.Add(p, a.offset)
		if f := a.field; a.verbatim {
			copy(unsafe.Slice((*byte)(member), f.End-f.Values), body[f.Values:])
		} else if misfit := a.read(f.valueIn(body), member); misfit != nil {
			return misfit
		}
	}
	return nil
}

func (a *accessor) read(v Value, p unsafe.Pointer) *accessor {
	f := a.field
	if f.Optional {
		pointer := (*unsafe.Pointer)(p)
		if v.Null() {
			*pointer = nil
			return nil
		}
		if *pointer == nil {
			*pointer = reflect.New(a.declared.Elem()).UnsafePointer()
		}
		p = *pointer
	}
	if f.Keyed {
		return a.readMap(v, p)
	}
	if f.List {
		list := sliceHeader(p)
		n := v.Len() / a.perItem()
		if cap(*list) < n {
			reflect.NewAt(a.collection, p).Elem().Grow(n - len(*list))
		}
		*list = (*list)[:n]
		p = unsafe.Pointer(unsafe.SliceData(*list))
	}
	return a.readValues(v, p)
}

// readValues reads each value of v into the array at p.
func (a *accessor) readValues(v Value, p unsafe.Pointer) *accessor {
	for i := uintptr(0); len(v.data) > 0; i++ {
		if misfit := a.readValue(v.take(), unsafe.Add(p, i*a.size)); misfit != nil {
			return misfit
		}
	}
	return nil
}

func (a *accessor) readValue(v Value, p unsafe.Pointer) *accessor {
	switch a.field.def.Kind {
	case Struct:
		return a.inner.read(v.data, p)
	case Time:
		*(*time.Time)(p) = v.Time()
	case Duration:
		*(*time.Duration)(p) = v.Duration()
	default:
		if !a.readPlain(v, p) {
			return a
		}
	}
	return nil
}

// readPlain is the reverse of writePlain, and reports whether the value fitted.
func (a *accessor) readPlain(v Value, p unsafe.Pointer) bool {
	switch a.kind {
	case reflect.Bool:
		*(*bool)(p) = v.Bool()
	case reflect.Int:
		*(*int)(p) = int(v.Int())
		return int64(*(*int)(p)) == v.Int()
	case reflect.Uint:
		*(*uint)(p) = uint(v.Uint())
		return uint64(*(*uint)(p)) == v.Uint()
	case reflect.Float32:
		*(*float32)(p) = v.Float32()
	case reflect.Float64:
		*(*float64)(p) = v.Float64()
	case reflect.String:
		if text := (*string)(p); *text != string(v.Bytes()) {
			*text = v.Text()
		}
	case reflect.Slice:
		*(*[]byte)(p) = append((*(*[]byte)(p))[:0], v.Bytes()...)
	case reflect.Array, reflect.Struct:
		a.storeQuaternion(p, v.Quaternion())
	default:
		storeUint(p, a.size, v.Uint())
	}
	return true
}

func (a *accessor) loadQuaternion(p unsafe.Pointer) (q [4]float64) {
	if a.size == unsafe.Sizeof(q) {
		q = *(*[4]float64)(p)
	} else {
		for i, v := range (*[4]float32)(p) {
			q[i] = float64(v)
		}
	}
	if a.wFirst {
		return [4]float64{q[1], q[2], q[3], q[0]}
	}
	return q
}

func (a *accessor) storeQuaternion(p unsafe.Pointer, q [4]float64) {
	if a.wFirst {
		q = [4]float64{q[3], q[0], q[1], q[2]}
	}
	if a.size == unsafe.Sizeof(q) {
		*(*[4]float64)(p) = q
	} else {
		*(*[4]float32)(p) = [4]float32{float32(q[0]), float32(q[1]), float32(q[2]), float32(q[3])}
	}
}

func loadUint(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}

func storeUint(p unsafe.Pointer, size uintptr, v uint64) {
	switch size {
	case 1:
		*(*uint8)(p) = uint8(v)
	case 2:
		*(*uint16)(p) = uint16(v)
	case 4:
		*(*uint32)(p) = uint32(v)
	default:
		*(*uint64)(p) = v
	}
}
