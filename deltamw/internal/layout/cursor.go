package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrMalformed means that bytes are not a snapshot of the schema.
var ErrMalformed = errors.New("malformed snapshot")

// Key names an entity. A snapshot holds each Type and ID once, in that order.
type Key struct {
	ID         uint64
	Type       int
	Generation uint32
}

// Before reports whether k comes before other in a snapshot.
func (k Key) Before(other Key) bool {
	return k.Type < other.Type || k.Type == other.Type && k.ID < other.ID
}

// Append appends the start of the key's record.
func (k Key) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(k.Type))
	dst = binary.AppendUvarint(dst, k.ID)
	return binary.AppendUvarint(dst, uint64(k.Generation))
}

// Cursor walks the records of a snapshot, which may be any bytes. It checks
// their framing and order, but not their values. Past the last record, or
// after an error, Type is the number of types, so that a finished cursor comes
// after every other.
type Cursor struct {
	Key
	// Start, BodyStart and End are the record's offsets in State.
	Start, BodyStart, End int
	State                 []byte
	Err                   error
	types                 []*Type
}

// Open points the cursor at the first record of state.
func (c *Cursor) Open(s *Schema, state []byte) {
	*c = Cursor{Key: Key{Type: -1}, State: state, types: s.Types}
	c.Next()
}

// Done reports whether the cursor has no record.
func (c *Cursor) Done() bool { return c.Type == len(c.types) }

// Record returns the current record.
func (c *Cursor) Record() []byte { return c.State[c.Start:c.End] }

// Body returns the current record without its key.
func (c *Cursor) Body() []byte { return c.State[c.BodyStart:c.End] }

// Next moves to the next record.
func (c *Cursor) Next() {
	state, at := c.State, c.End
	c.Start = at
	var typ, id, generation uint64
	switch {
	case at+3 <= len(state) && state[at]|state[at+1]|state[at+2] < 0x80:
		typ = uint64(state[at])
		id = uint64(state[at+1])
		generation = uint64(state[at+2])
		at += 3
	case at+4 <= len(state) && state[at]|(state[at+1]^0x80)|state[at+2]|(state[at+2]-1)|state[at+3] < 0x80:
		// The id has two bytes, in its shortest form, and the others one.
		typ = uint64(state[at])
		id = uint64(state[at+1]&0x7f) | uint64(state[at+2])<<7
		generation = uint64(state[at+3])
		at += 4
	case at == len(state):
		c.finish()
		return
	default:
		typ, at = Uvarint(state, at)
		id, at = Uvarint(state, at)
		generation, at = Uvarint(state, at)
		if at < 0 || generation > math.MaxUint32 {
			c.fail("the key at byte %d is cut short or badly written", c.Start)
			return
		}
	}
	if typ >= uint64(len(c.types)) {
		c.fail("the record at byte %d has type %d, and the schema has %d types", c.Start, typ, len(c.types))
		return
	}
	t := c.types[typ]
	key := Key{ID: id, Type: int(typ), Generation: uint32(generation)}
	if !c.Before(key) {
		c.fail("%s %d is out of order or given twice", t.Name, id)
		return
	}
	end := at + t.Fixed
	for i := 0; i < len(t.Blobs) && end >= 0; i++ {
		_, end = Blob(state, end)
	}
	if end < 0 || end > len(state) {
		c.fail("%s %d is cut short", t.Name, id)
		return
	}
	c.Key = key
	c.BodyStart, c.End = at, end
}

func (c *Cursor) finish() {
	c.Key = Key{Type: len(c.types)}
	c.Start = len(c.State)
	c.BodyStart, c.End = c.Start, c.Start
}

func (c *Cursor) fail(format string, args ...any) {
	c.Err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	c.finish()
}

// Uvarint reads the varint at b[at:], which must be in its shortest form, and
// returns the offset after it. That is negative on failure, and if at was.
func Uvarint(b []byte, at int) (uint64, int) {
	if uint(at) >= uint(len(b)) {
		return 0, -1
	}
	if b[at] < 0x80 {
		return uint64(b[at]), at + 1
	}
	v, n := binary.Uvarint(b[at:])
	if n <= 0 || b[at+n-1] == 0 {
		return 0, -1
	}
	return v, at + n
}

// Blob reads the blob at b[at:] and returns the offset after it, as Uvarint does.
func Blob(b []byte, at int) ([]byte, int) {
	n, at := Uvarint(b, at)
	if at < 0 || n > uint64(len(b)-at) {
		return nil, -1
	}
	end := at + int(n)
	return b[at:end:end], end
}

// AppendBlob appends blob with its length.
func AppendBlob(dst, blob []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(blob))), blob...)
}

// SkipBlobs returns the offset n blobs after at.
func SkipBlobs(b []byte, at, n int) int {
	for range n {
		_, at = Blob(b, at)
	}
	return at
}

// CloseBlob makes a blob of b[start:], by putting its length before it.
func CloseBlob(b []byte, start int) []byte {
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(b)-start))
	end := len(b)
	b = append(b, length...)
	copy(b[start+len(length):], b[start:end])
	copy(b[start:], length)
	return b
}
