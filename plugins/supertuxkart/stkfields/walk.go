package stkfields

import (
	"math"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// layout is a type of entity, and the order in which an object's data holds its
// fields. The one description serves for reading and writing, so the two agree.
type layout struct {
	schema.Type
	visit step
}

// step visits a part of an object's data.
type step func(*walk)

// lane is the index of a number among a layout's fields. Field 0 is the bytes that no lane takes.
type lane int

func newLayout(name string) *layout {
	return &layout{Type: schema.Type{Name: name, Fields: []schema.Field{{Name: "rest", Kind: schema.Bytes}}}}
}

func (l *layout) lane(name string, kind schema.Kind, bits int) lane {
	l.Fields = append(l.Fields, schema.Field{Name: name, Kind: kind, Bits: bits})
	return lane(len(l.Fields) - 1)
}

// number returns the step for an integer that is stored as it is, and its lane.
func (l *layout) number(name string, kind schema.Kind, size int) (step, lane) {
	bits := 8 * size
	if kind == schema.Float32 {
		bits = 0
	}
	at := l.lane(name, kind, bits)
	return func(w *walk) { w.lanes[at] = w.bits(size, w.lanes[at]) }, at
}

func (l *layout) plain(name string, kind schema.Kind, size int) step {
	s, _ := l.number(name, kind, size)
	return s
}

func (l *layout) u8(name string) step  { return l.plain(name, schema.Uint, 1) }
func (l *layout) u16(name string) step { return l.plain(name, schema.Uint, 2) }
func (l *layout) u32(name string) step { return l.plain(name, schema.Uint, 4) }
func (l *layout) i16(name string) step { return l.plain(name, schema.Int, 2) }
func (l *layout) f32(name string) step { return l.plain(name, schema.Float32, 4) }

func (l *layout) vector(name string, each func(string) step) step {
	return inOrder(each(name+".x"), each(name+".y"), each(name+".z"))
}

func inOrder(steps ...step) step {
	return func(w *walk) {
		for _, s := range steps {
			s(w)
		}
	}
}

// when visits a part if the bits of an earlier lane under mask equal want.
func when(at lane, mask, want uint32, steps ...step) step {
	then := inOrder(steps...)
	return func(w *walk) {
		if w.lanes[at]&mask == want {
			then(w)
		}
	}
}

func ifBit(at lane, bit int, steps ...step) step { return when(at, 1<<bit, 1<<bit, steps...) }

// restBefore takes all but the last bytes.
func restBefore(last int) step {
	return func(w *walk) {
		switch size := len(w.data) - last; {
		case !w.reading:
			w.data = append(w.data, w.rest...)
		case size < 0:
			w.short = true
		default:
			w.rest, w.data = w.data[:size], w.data[size:]
		}
	}
}

// walk moves one object between its data and its fields.
type walk struct {
	reading bool
	id      []byte
	// data is what is left to read, or what has been written.
	data  []byte
	short bool

	// lanes holds bit patterns. A part that the data leaves out stays zero.
	lanes []uint32
	rest  []byte
	// steer is the kart's steering, once its controls have been visited.
	steer int32
}

// bits reads a number and returns it, or writes v and returns that.
func (w *walk) bits(size int, v uint32) uint32 {
	if !w.reading {
		for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
			w.data = append(w.data, byte(v>>shift))
		}
		return v
	}
	v = 0
	if len(w.data) < size {
		w.short = true
		return 0
	}
	for _, b := range w.data[:size] {
		v = v<<8 | uint32(b)
	}
	w.data = w.data[size:]
	return v
}

func (w *walk) begin(l *layout, id []byte) {
	*w = walk{id: id, lanes: append(w.lanes[:0], make([]uint32, len(l.Fields))...)}
}

// read reports whether the layout accounts for every byte of an object.
func (w *walk) read(l *layout, o object) bool {
	w.begin(l, o.id)
	w.reading, w.data = true, o.data
	l.visit(w)
	return !w.short && len(w.data) == 0
}

func (w *walk) store(l *layout, row schema.Row) {
	row.Field(0).SetBytes(w.rest)
	for i, v := range w.lanes {
		switch f := &l.Fields[i]; {
		case v == 0:
		case f.Kind == schema.Float32:
			row.Field(i).SetFloat32(math.Float32frombits(v))
		case f.Kind == schema.Int:
			row.Field(i).SetInt(int64(signed(v, f.Bits)))
		default:
			row.Field(i).SetUint(uint64(v) & (1<<f.Bits - 1))
		}
	}
}

func (w *walk) write(l *layout, id []byte, from schema.Entity) []byte {
	w.begin(l, id)
	w.rest = from.Field(0).Bytes()
	for i := 1; i < len(w.lanes); i++ {
		if l.Fields[i].Kind == schema.Float32 {
			w.lanes[i] = math.Float32bits(from.Field(i).Float32())
		} else {
			w.lanes[i] = uint32(from.Field(i).Uint())
		}
	}
	w.data = make([]byte, 0, 128)
	l.visit(w)
	return w.data
}

func signed(v uint32, bits int) int32 { return int32(v<<(32-bits)) >> (32 - bits) }
