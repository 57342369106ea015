package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

const canonicalFormat = 1

// CanonicalBytes returns everything that a client needs of the schema, in the
// one binary form that docs/codecs/canonical.md gives. Two schemas have the
// same bytes if they have the same [Schema.Hash].
func (s *Schema) CanonicalBytes() []byte {
	out := layout.AppendBlob([]byte{canonicalFormat}, layout.Of(s).Fingerprint)
	out = binary.AppendUvarint(out, uint64(len(s.types)))
	for _, t := range s.Types() {
		out = layout.AppendBlob(out, []byte(t.Name))
		out = appendDefinitions(out, t.Fields)
	}
	return out
}

func appendDefinitions(dst []byte, fields []Field) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for i := range fields {
		dst = layout.AppendBlob(dst, fields[i].definition())
	}
	return dst
}

// number returns the kind's number, or 0 for no kind.
func (k Kind) number() byte { return byte(slices.Index(layout.KindNames[:], string(k))) }

// definition returns what both ends must agree on, given that defaults are filled in.
func (f *Field) definition() []byte {
	var flags byte
	for i, set := range []bool{f.List, f.Optional, len(f.Visible) > 0, f.Key != ""} {
		if set {
			flags |= 1 << i
		}
	}
	step, turn := f.Step, 0.0
	if f.Kind.takesUnit() {
		step = float64(units[f.Unit])
	} else if f.Kind == Angle {
		turn = f.Turn
	}
	b := binary.LittleEndian.AppendUint16([]byte{f.Kind.number(), byte(f.Bits), flags}, uint16(max(f.Len, 1)))
	for _, v := range []float64{f.Min, f.Max, step, turn} {
		if v == 0 {
			v = 0 // not -0
		}
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	if f.Key != "" {
		b = append(b, f.Key.number(), byte(f.KeyBits))
	}
	if f.Kind == Struct {
		b = appendDefinitions(b, f.Fields)
	}
	return append(b, f.Name...)
}

// fingerprint has four bytes for every kind, so that a peer can pass over the
// fields that were appended after its release.
func (f *Field) fingerprint() [4]byte {
	sum := sha256.Sum256(f.definition())
	return [4]byte{f.Kind.number(), sum[0], sum[1], sum[2]}
}
