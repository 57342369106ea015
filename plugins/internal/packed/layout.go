package packed

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Layout makes and opens the split states of one plugin.
type Layout struct {
	// Schema is the plugin's, with one more type for a snapshot's header. That
	// costs nothing while there is none.
	Schema     *schema.Schema
	headerType int
}

// NewLayout returns the layout for a plugin's schema.
func NewLayout(plugin *schema.Schema) (*Layout, error) {
	types := plugin.Types()
	header := schema.Type{Name: "tickdelta_header", Fields: []schema.Field{{Name: "bytes", Kind: schema.Bytes}}}
	extended, err := schema.New(append(types, header)...)
	return &Layout{Schema: extended, headerType: len(types)}, err
}

// Split returns a new state for the snapshot that is header and then body,
// given the fields of body.
func (l *Layout) Split(header, body, fields []byte) ([]byte, error) {
	sum := crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, body) | 1
	state := append(binary.LittleEndian.AppendUint32(make([]byte, 0, sumSize+len(fields)), sum), fields...)
	if len(header) == 0 {
		return state, nil
	}
	b := schema.NewBuilder(l.Schema)
	b.Add(l.headerType, 0, 0).Field(0).SetBytes(header)
	return b.Finish(state)
}

// Open checks a split state, which may be any bytes, and returns its parts.
func (l *Layout) Open(state []byte) (sum uint32, header, fields []byte, err error) {
	if !isSplit(state) {
		return 0, nil, nil, fmt.Errorf("%w: it is neither split nor whole", schema.ErrMalformed)
	}
	fields = state[sumSize:]
	snapshot, err := l.Schema.Read(fields)
	if err != nil {
		return 0, nil, nil, err
	}
	for e := range snapshot.All() {
		if e.Type == l.headerType {
			header, fields = e.Field(0).Bytes(), fields[:len(fields)-len(e.AppendTo(nil))]
		}
	}
	return binary.LittleEndian.Uint32(state), header, fields, nil
}
