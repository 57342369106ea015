package entitytrace

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Frame appends to dst the frame that a snapshot was made from, to show that a snapshot loses nothing.
func (c *Converter) Frame(dst, state []byte) ([]byte, error) {
	snapshot, err := c.Schema.Read(state)
	if err != nil {
		return dst, err
	}
	out := dst
	for e := range snapshot.All() {
		t := &c.types[e.Type]
		if e.ID > math.MaxUint16 || e.Generation != 0 {
			return dst, fmt.Errorf("%s %d of generation %d does not fit a trace", t.Name, e.ID, e.Generation)
		}
		for _, v := range [...]uint16{c.numbers[e.Type], uint16(e.ID), uint16(len(t.Fields))} {
			out = binary.LittleEndian.AppendUint16(out, v)
		}
		for i := range t.Fields {
			if t.Fields[i].Kind == schema.Float32 {
				out = binary.LittleEndian.AppendUint32(out, math.Float32bits(e.Field(i).Float32()))
			} else {
				out = binary.LittleEndian.AppendUint32(out, uint32(e.Field(i).Int()))
			}
		}
	}
	return out, nil
}
