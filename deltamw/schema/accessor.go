package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"
)

// accessor reads and writes one member of a struct through a pointer to it.
// All of the package's unsafe code is here and in binding.go.
type accessor struct {
	member
	index int
	field *field
	kind  reflect.Kind
	size  uintptr
	// verbatim is set where the struct's bytes are the record's.
	verbatim bool
	// wFirst is set for a quaternion that is a struct of W, X, Y, Z.
	wFirst bool
}

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

func newAccessor(m member, t *entityType, index int) (accessor, error) {
	if index < 0 {
		return accessor{}, errors.New("the schema's type has no such field")
	}
	f := &t.fields[index]
	a := accessor{member: m, index: index, field: f, kind: m.value.Kind(), size: m.value.Size()}
	a.wFirst = a.kind == reflect.Struct && strings.EqualFold(m.value.Field(0).Name, "w")
	var fits bool
	switch own := kindOf(m.value, ""); f.def.Kind {
	case Int, Uint:
		fits = own == f.def.Kind && f.def.Bits <= portableBits(m.value)
		a.verbatim = f.def.Bits == 8*int(a.size)
	case Float32, Float64:
		fits = own == f.def.Kind
		a.verbatim = true
	case Quantized, Angle, Quaternion:
		fits = kindOf(m.value, f.def.Kind) != ""
	case String, Bytes:
		fits = own == String || own == Bytes
	default:
		fits = own == f.def.Kind
	}
	if !fits || m.def.List != f.List || m.def.Optional != f.Optional || max(m.def.Len, 1) != f.Count {
		return a, fmt.Errorf("the schema has %s, which the struct's field of %v cannot hold", f.Shape, m.value)
	}
	if len(m.def.Visible) > 0 && !f.Restricted {
		return a, errors.New("its tag restricts it, but the schema shows it to everyone")
	}
	a.verbatim = a.verbatim && littleEndian && !f.List && !f.HasStatus()
	return a, nil
}

// sliceHeader views any slice. The length counts the slice's own elements.
func sliceHeader(p unsafe.Pointer) *[]byte { return (*[]byte)(p) }

func (a *accessor) write(row Row, p unsafe.Pointer) {
	f := a.field
	if a.verbatim {
		copy(row.builder.lanes[f.Values:], unsafe.Slice((*byte)(p), f.End-f.Values))
		return
	}
	if f.Optional {
		if p = *(*unsafe.Pointer)(p); p == nil {
			return
		}
	}
	slot, n := row.Field(a.index), f.Count
	if f.List {
		list := *sliceHeader(p)
		p, n = unsafe.Pointer(unsafe.SliceData(list)), len(list)*f.Count
	}
	for i := range n {
		if slot.at = i; f.List {
			slot = slot.Append()
		}
		a.writeValue(slot, unsafe.Add(p, uintptr(i)*a.size))
	}
}

func (a *accessor) writeValue(slot Slot, p unsafe.Pointer) {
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

// read reports whether the value fitted.
func (a *accessor) read(e *Entity, p unsafe.Pointer) bool {
	f := a.field
	if a.verbatim {
		copy(unsafe.Slice((*byte)(p), f.End-f.Values), e.body()[f.Values:])
		return true
	}
	v := e.Field(a.index)
	if f.Optional {
		pointer := (*unsafe.Pointer)(p)
		if v.Null() {
			*pointer = nil
			return true
		}
		if *pointer == nil {
			*pointer = reflect.New(a.pointee).UnsafePointer()
		}
		p = *pointer
	}
	if f.List {
		list, n := sliceHeader(p), v.Len()/f.Count
		if cap(*list) < n {
			reflect.NewAt(a.slice, p).Elem().Grow(n - len(*list))
		}
		*list = (*list)[:n]
		p = unsafe.Pointer(unsafe.SliceData(*list))
	}
	for i := uintptr(0); len(v.data) > 0; i++ {
		if !a.readValue(v.take(), unsafe.Add(p, i*a.size)) {
			return false
		}
	}
	return true
}

func (a *accessor) readValue(v Value, p unsafe.Pointer) bool {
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
