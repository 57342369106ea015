// Package entitytrace turns an entity trace into a schema and canonical
// snapshots, and those back into the trace's frames.
package entitytrace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// ErrNoTypes means that a trace's description names no entity types.
var ErrNoTypes = errors.New("not an entity trace: no .json with types lies beside it")

// A record begins with three u16: its type, its id and its number of words.
const headerSize = 6

// Converter converts the frames of one trace. Traces have no generations, so
// each is zero. One goroutine at a time may use it.
type Converter struct {
	Schema  *schema.Schema
	types   []schema.Type
	numbers []uint16 // the trace's number for each type, ascending
	builder *schema.Builder
}

// New returns the converter for a trace with that description.
func New(meta trace.Meta) (*Converter, error) {
	if len(meta.Types) == 0 {
		return nil, ErrNoTypes
	}
	c := &Converter{numbers: slices.Sorted(maps.Keys(meta.Types))}
	kinds := map[string]schema.Kind{"int": schema.Int, "float": schema.Float32}
	typeNames := names{}
	for _, number := range c.numbers {
		t, fieldNames := schema.Type{Name: typeNames.add(meta.Types[number].Name, int(number))}, names{}
		for i, f := range meta.Types[number].Fields {
			kind, ok := kinds[f.Kind]
			if !ok {
				return nil, fmt.Errorf("type %s, field %s: kind %q is neither int nor float", t.Name, f.Name, f.Kind)
			}
			t.Fields = append(t.Fields, schema.Field{Name: fieldNames.add(f.Name, i), Kind: kind})
		}
		c.types = append(c.types, t)
	}
	var err error
	c.Schema, err = schema.New(c.types...)
	if err != nil {
		return nil, err
	}
	c.builder = schema.NewBuilder(c.Schema)
	c.builder.MaxEntities = trace.MaxFrame / headerSize
	return c, nil
}

// names turns a description's labels into names that a schema takes.
type names map[string]bool

func (taken names) add(label string, number int) string {
	name := strings.Join(strings.Fields(label), "_")
	if name == "" || taken[name] {
		name = fmt.Sprintf("%s#%d", name, number)
	}
	taken[name] = true
	return name
}

// Convert returns the converter of a trace, and each frame as a snapshot.
func Convert(t *trace.Trace) (*Converter, [][]byte, error) {
	c, err := New(t.Meta)
	if err != nil {
		return nil, nil, err
	}
	snapshots := make([][]byte, len(t.Frames))
	for i, frame := range t.Frames {
		snapshots[i], err = c.Snapshot(nil, frame.Data)
		if err != nil {
			return nil, nil, fmt.Errorf("frame %d: %w", i, err)
		}
	}
	return c, snapshots, nil
}

// Snapshot appends a frame to dst as a canonical snapshot.
func (c *Converter) Snapshot(dst, frame []byte) ([]byte, error) {
	c.builder.Reset()
	for last := int64(-1); len(frame) > 0; {
		if len(frame) < headerSize {
			return dst, errors.New("the frame ends inside a record's header")
		}
		number := binary.LittleEndian.Uint16(frame)
		id := binary.LittleEndian.Uint16(frame[2:])
		words := int(binary.LittleEndian.Uint16(frame[4:]))
		index, known := slices.BinarySearch(c.numbers, number)
		key := int64(number)<<16 | int64(id)
		frame = frame[headerSize:]
		switch {
		case !known:
			return dst, fmt.Errorf("record %d has type %d, which the .json does not describe", id, number)
		case key <= last:
			return dst, fmt.Errorf("%s %d is out of order or given twice", c.types[index].Name, id)
		case words != len(c.types[index].Fields):
			return dst, fmt.Errorf("%s %d has %d words, and the .json names %d", c.types[index].Name, id, words, len(c.types[index].Fields))
		case len(frame) < 4*words:
			return dst, fmt.Errorf("the frame ends inside %s %d", c.types[index].Name, id)
		}
		row, fields := c.builder.Add(index, uint64(id), 0), c.types[index].Fields
		for i := range fields {
			switch word := binary.LittleEndian.Uint32(frame[4*i:]); {
			case word == 0:
			case fields[i].Kind == schema.Float32:
				row.Field(i).SetFloat32(math.Float32frombits(word))
			default:
				row.Field(i).SetInt(int64(int32(word)))
			}
		}
		frame = frame[4*words:]
		last = key
	}
	return c.builder.Finish(dst)
}
