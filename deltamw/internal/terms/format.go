package terms

import (
	"slices"
	"unique"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Raw is the format that every end has.
var Raw = newFormat(codec.Raw())

// Format is a codec together with its schema, if it has one.
type Format struct {
	Codec codec.Codec
	// Structured is the codec again, if it has a schema.
	Structured codec.Structured
	// Agreed is set if that schema is only a part of the local one.
	Agreed codec.Agreed
	// Streamer is the codec again, if both ends have its streaming form.
	Streamer codec.Streamer
	// Key is equal for formats that can stand in for each other, and ID is its hash.
	Key unique.Handle[string]
	ID  uint32
}

func newFormat(c codec.Codec) *Format {
	f := &Format{Codec: c}
	f.Structured, _ = c.(codec.Structured)
	f.Streamer, _ = c.(codec.Streamer)
	identity := slices.Concat([]byte(c.Name()), []byte{0}, f.schema())
	f.Key = unique.Make(string(identity))
	f.ID = wire.Sum(identity)
	return f
}

func (f *Format) schema() []byte {
	if f.Structured == nil {
		return nil
	}
	return f.Structured.Schema()
}
