package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/trace"
)

const (
	// Yardstick is the codec that the others are compared with.
	Yardstick = "zstd"
	// PlainZstd is zstd without a baseline. It is no codec of the protocol.
	PlainZstd = "zstd-plain"
)

// Subject is a codec together with a trace's frames in the form that it takes.
type Subject struct {
	Codec  codec.Codec
	States [][]byte
}

type entry struct {
	name        string
	needsSchema bool
	prepare     func(*trace.Trace) (Subject, error)
}

var catalog = []entry{
	{name: "learned", prepare: onBytes(learned.New)},
	{name: "protobuf", prepare: onBytes(protobuf.New)},
	{name: "vcdiff", prepare: onBytes(vcdiff.New)},
	{name: Yardstick, prepare: onBytes(zstd.New)},
	{name: PlainZstd, prepare: func(t *trace.Trace) (Subject, error) {
		c, err := newPlainZstd()
		return Subject{c, t.States()}, err
	}},
	{name: "fields", needsSchema: true, prepare: onEntities(fields.New)},
	{name: "mask", needsSchema: true, prepare: onEntities(fields.NewMask)},
	{name: "raw", prepare: onBytes(codec.Raw)},
}

func onBytes(newCodec func() codec.Codec) func(*trace.Trace) (Subject, error) {
	return func(t *trace.Trace) (Subject, error) { return Subject{newCodec(), t.States()}, nil }
}

func onEntities(newCodec func(*schema.Schema) codec.Structured) func(*trace.Trace) (Subject, error) {
	return func(t *trace.Trace) (Subject, error) {
		converter, snapshots, err := entitytrace.Convert(t)
		if err != nil {
			return Subject{}, err
		}
		return Subject{newCodec(converter.Schema), snapshots}, nil
	}
}

// Codecs returns every name that [Prepare] takes.
func Codecs() []string {
	var names []string
	for _, e := range catalog {
		names = append(names, e.name)
	}
	return names
}

// CodecsFor returns the names of the codecs that can code a trace.
func CodecsFor(t *trace.Trace) []string {
	var names []string
	for _, e := range catalog {
		if !e.needsSchema || len(t.Meta.Types) > 0 {
			names = append(names, e.name)
		}
	}
	return names
}

// Prepare returns the named codec and the states that stand for a trace's frames.
func Prepare(name string, t *trace.Trace) (Subject, error) {
	i := slices.IndexFunc(catalog, func(e entry) bool { return e.name == name })
	switch {
	case i < 0:
		return Subject{}, fmt.Errorf("no codec %q: there are %s", name, strings.Join(Codecs(), ", "))
	case !slices.Contains(CodecsFor(t), name):
		return Subject{}, fmt.Errorf("%s needs a schema, and no %s.json with \"types\" lies beside the trace; --plugin gives one too", name, t.Name)
	}
	return catalog[i].prepare(t)
}

// FieldCodec returns the maker of the named codec if it takes a schema, or else nil.
func FieldCodec(name string) func(*schema.Schema) codec.Structured {
	return map[string]func(*schema.Schema) codec.Structured{"fields": fields.New, "mask": fields.NewMask}[name]
}
