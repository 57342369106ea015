// Plugin is a field encoder for a made-up game, whose snapshot is 11 bytes for
// each unit, in order of id: u16 id, f32 x, f32 y, u8 health, all big-endian.
// docs/guides/plugins.md walks through it.
package main

import (
	"encoding/binary"
	"errors"
	"log"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins"
)

type unit struct {
	X, Y   float32
	Health uint8
}

// record is a unit as the game sends it.
type record struct {
	ID   uint16
	Unit unit
}

type encoder struct {
	schema *schema.Schema
	units  *schema.Binding[unit]
}

func newEncoder() (*encoder, error) {
	s, err := schema.FromStructs(unit{})
	if err != nil {
		return nil, err
	}
	units, err := schema.Bind[unit](s)
	return &encoder{s, units}, err
}

func (e *encoder) Describe() plugins.Description {
	return plugins.Description{Name: "units", Version: "1", Schema: e.schema}
}

func (e *encoder) Split(to *schema.Builder, snapshot []byte) error {
	for last := -1; len(snapshot) > 0; {
		var r record
		size, err := binary.Decode(snapshot, binary.BigEndian, &r)
		if err != nil {
			return err
		}
		// Join gets the units in order of id, so it could not restore another.
		if int(r.ID) <= last {
			return errors.New("the units are out of order")
		}
		e.units.Add(to, uint64(r.ID), 0, &r.Unit)
		last, snapshot = int(r.ID), snapshot[size:]
	}
	return nil
}

func (e *encoder) Join(dst []byte, fields schema.Snapshot) (_ []byte, err error) {
	for entity := range fields.All() {
		r := record{ID: uint16(entity.ID)}
		if err = e.units.Read(entity, &r.Unit); err != nil {
			return nil, err
		}
		if dst, err = binary.Append(dst, binary.BigEndian, &r); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func main() {
	e, err := newEncoder()
	if err != nil {
		log.Fatal(err)
	}
	plugins.Serve(e)
}
