package layout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const fingerprintVersion = 1

// ErrConflict means that two schemas differ by more than appended fields and types.
var ErrConflict = errors.New("schemas conflict")

// KindNames names each kind of field by its number.
var KindNames = [...]string{
	1: "bool", "int", "uint", "float32", "float64", "quantized", "angle", "quaternion", "string", "bytes",
	"time", "duration", "struct",
}

func fingerprint(types []*Type) []byte {
	out := binary.AppendUvarint([]byte{fingerprintVersion}, uint64(len(types)))
	for _, t := range types {
		out = append(out, t.Print[:]...)
		out = binary.AppendUvarint(out, uint64(len(t.Fields)))
		for i := range t.Fields {
			out = append(out, t.Fields[i].Print[:]...)
		}
	}
	return out
}

// Agree returns the part of s that a peer with the given fingerprint knows
// too: the types that both have, each with the fields that both have. That is
// s itself if the peer knows all of it.
func (s *Schema) Agree(peer []byte) (*Schema, error) {
	unreadable := fmt.Errorf("%w: the peer's is cut short or of an unknown format", ErrConflict)
	count, at := Uvarint(peer, 1)
	if at < 0 || peer[0] != fingerprintVersion || count == 0 {
		return nil, unreadable
	}
	var types []*Type
	for ; count > 0; count-- {
		fields, start := Uvarint(peer, at+4)
		if start < 0 || fields > uint64(len(peer)-start)/4 {
			return nil, unreadable
		}
		end := start + 4*int(fields)
		if len(types) < len(s.Types) {
			t, err := s.Types[len(types)].agree(peer[at:at+4], peer[start:end])
			if err != nil {
				return nil, err
			}
			types = append(types, t)
		}
		at = end
	}
	if at != len(peer) {
		return nil, unreadable
	}
	if slices.Equal(types, s.Types) {
		return s, nil
	}
	return NewSchema(types), nil
}

func (t *Type) agree(name, fields []byte) (*Type, error) {
	if !bytes.Equal(name, t.Print[:]) {
		return nil, fmt.Errorf("%w: the peer has another type in the place of %s; new types go last", ErrConflict, t.Name)
	}
	n := min(len(t.Fields), len(fields)/4)
	for i := range n {
		f := &t.Fields[i]
		peer := fields[4*i : 4*i+4]
		if bytes.Equal(peer, f.Print[:]) {
			continue
		}
		theirs := "has another name, shape or range"
		if kind := int(peer[0]); peer[0] != f.Print[0] && kind > 0 && kind < len(KindNames) {
			theirs = "is " + KindNames[kind]
		}
		return nil, fmt.Errorf("%w: %s.%s is %s here, and the peer's field in its place %s",
			ErrConflict, t.Name, f.Name, f.Shape, theirs)
	}
	if n == len(t.Fields) {
		return t, nil
	}
	return NewType(t.Name, t.Print, slices.Clone(t.Fields[:n])), nil
}
