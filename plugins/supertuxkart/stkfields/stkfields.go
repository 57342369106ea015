// Package stkfields is the field encoder for the state messages of SuperTuxKart 1.4.
//
// A state is 04 01, a u32 tick, a u8 count, that many ids in ascending order,
// each with a u8 length, and then each object's data with a u16 length. Numbers
// are big-endian. Karts, projectiles and loose scenery are split into fields. Any
// other object, and one that is not as expected, stays bytes.
package stkfields

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/encoder"
)

const (
	prefix     = "\x04\x01"
	headerSize = len(prefix) + 5
	// An id of this size and a marker byte fill an entity's id.
	maxID = 7
)

// The types of the schema.
const (
	typeState = iota
	typeKart
	typeProjectile
	typeScenery
	typeOther
)

// The first byte of an id.
const (
	idKart       = 2
	idCake       = 5
	idBowling    = 6
	idRubberBall = 8
	idScenery    = 9
)

var (
	errNotState = errors.New("it is no state message")
	errFields   = errors.New("the fields make no state message")
)

// Encoder is a [encoder.Encoder]. Any goroutine may use it.
type Encoder struct {
	schema *schema.Schema
	// layouts has, by type, how an object's data is laid out.
	layouts [typeOther + 1]*layout
}

// New returns the encoder.
func New() *Encoder {
	e := &Encoder{layouts: [...]*layout{typeKart: newKart(), typeProjectile: newProjectile(), typeScenery: newScenery(), typeOther: newOther()}}
	types := []schema.Type{{Name: "state", Fields: []schema.Field{{Name: "tick", Kind: schema.Uint}}}}
	for _, l := range e.layouts[typeKart:] {
		types = append(types, l.Type)
	}
	var err error
	e.schema, err = schema.New(types...)
	if err != nil {
		panic(err) // The types are constant.
	}
	return e
}

// Describe implements [encoder.Encoder].
func (e *Encoder) Describe() encoder.Description {
	return encoder.Description{Name: "supertuxkart", Version: "1", Schema: e.schema}
}

type object struct{ id, data []byte }

// Split implements [encoder.Encoder]. It declines the game's other messages.
func (e *Encoder) Split(to *schema.Builder, snapshot []byte) error {
	objects, err := parseObjects(snapshot)
	if err != nil {
		return err
	}
	to.Add(typeState, 0, 0).Field(0).SetUint(uint64(binary.BigEndian.Uint32(snapshot[len(prefix):])))
	var w walk
	for _, o := range objects {
		typ := typeOther
		switch kind := o.id[0]; {
		case kind == idKart:
			typ = typeKart
		case kind >= idCake && kind <= idRubberBall:
			typ = typeProjectile
		case kind == idScenery:
			typ = typeScenery
		}
		if !w.read(e.layouts[typ], o) {
			typ = typeOther
			w.read(e.layouts[typ], o)
		}
		w.store(e.layouts[typ], to.Add(typ, entityID(o.id), 0))
	}
	return nil
}

func parseObjects(snapshot []byte) ([]object, error) {
	if len(snapshot) < headerSize || !bytes.HasPrefix(snapshot, []byte(prefix)) {
		return nil, errNotState
	}
	objects, rest := make([]object, snapshot[headerSize-1]), snapshot[headerSize:]
	for i := range objects {
		if len(rest) == 0 || rest[0] == 0 || rest[0] > maxID || int(rest[0]) >= len(rest) {
			return nil, fmt.Errorf("%w: id %d is cut short, or is not 1 to %d bytes", errNotState, i, maxID)
		}
		objects[i].id, rest = rest[1:1+rest[0]], rest[1+rest[0]:]
		if i > 0 && bytes.Compare(objects[i-1].id, objects[i].id) >= 0 {
			return nil, fmt.Errorf("%w: id %d is out of order", errNotState, i)
		}
	}
	for i := range objects {
		if len(rest) < 2 || int(binary.BigEndian.Uint16(rest)) > len(rest)-2 {
			return nil, fmt.Errorf("%w: object %d is cut short", errNotState, i)
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		objects[i].data, rest = rest[2:end], rest[end:]
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%w: %d bytes follow the last object", errNotState, len(rest))
	}
	return objects, nil
}

// entityID reads an id as a number behind a 1, which keeps its length.
func entityID(id []byte) uint64 {
	n := uint64(1)
	for _, b := range id {
		n = n<<8 | uint64(b)
	}
	return n
}

func objectID(entity uint64) []byte {
	id := bytes.TrimLeft(binary.BigEndian.AppendUint64(nil, entity), "\x00")
	return bytes.TrimPrefix(id, []byte{1})
}

// Join implements [encoder.Encoder].
func (e *Encoder) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	var tick uint32
	var objects []object
	var w walk
	for entity := range fields.All() {
		if entity.Type == typeState {
			tick = uint32(entity.Field(0).Uint())
			continue
		}
		o := object{id: objectID(entity.ID)}
		if len(o.id) == 0 || len(objects) == math.MaxUint8 {
			return dst, errFields
		}
		o.data = w.write(e.layouts[entity.Type], o.id, entity)
		if len(o.data) > math.MaxUint16 {
			return dst, errFields
		}
		objects = append(objects, o)
	}
	slices.SortFunc(objects, func(a, b object) int { return bytes.Compare(a.id, b.id) })
	dst = append(binary.BigEndian.AppendUint32(append(dst, prefix...), tick), byte(len(objects)))
	for _, o := range objects {
		dst = append(append(dst, byte(len(o.id))), o.id...)
	}
	for _, o := range objects {
		dst = append(binary.BigEndian.AppendUint16(dst, uint16(len(o.data))), o.data...)
	}
	return dst, nil
}
