package protobuf

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// The wire types that the codec parses. Groups, which proto3 lacks, are left to the default codec.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

// field is one field of a message.
type field struct {
	number uint32
	wire   uint32
	// value is the number that the field holds. For wireBytes it is where the content starts.
	value uint64
	end   int
}

// varint reads the varint at b[at:], and returns it with the position after it. That position
// is 0 if the varint is cut off. It is also 0 if the varint is longer than it need be, because
// the decoder would not write the same bytes back.
func varint(b []byte, at int) (value uint64, end int) {
	for shift := 0; shift < 64 && at < len(b); shift += 7 {
		next := b[at]
		at++
		value |= uint64(next&0x7F) << shift
		if next < 0x80 {
			if shift > 0 && next == 0 || shift == 63 && next > 1 {
				return 0, 0
			}
			return value, at
		}
	}
	return 0, 0
}

// shortKey is like varint for a key of one or two bytes. The key is 0 if there is none.
func shortKey(b []byte, at int) (key uint32, end int) {
	switch {
	case at < len(b) && b[at] < 0x80:
		return uint32(b[at]), at + 1
	case at+1 < len(b) && b[at+1]-1 < 0x7F:
		return uint32(b[at]&0x7F) | uint32(b[at+1])<<7, at + 2
	}
	return 0, 0
}

// read reads the field at b[at:], and reports whether there is a whole one.
func (f *field) read(b []byte, at int) bool {
	key, at := varint(b, at)
	if key < 8 || key>>3 > maxField {
		return false
	}
	f.number = uint32(key >> 3)
	f.wire = uint32(key & 7)
	switch f.wire {
	case wireVarint:
		f.value, f.end = varint(b, at)
		return f.end != 0
	case wireBytes:
		size, start := varint(b, at)
		f.value = uint64(start)
		f.end = start + int(size)
		return start != 0 && size <= uint64(len(b)-start)
	case wireFixed32, wireFixed64:
		return f.readFixed(b, at)
	}
	return false
}

// readFixed reads a value of the fixed wire type that f already has.
func (f *field) readFixed(b []byte, at int) bool {
	switch {
	case f.wire == wireFixed32 && len(b)-at >= 4:
		f.value = uint64(binary.LittleEndian.Uint32(b[at:]))
		f.end = at + 4
	case f.wire == wireFixed64 && len(b)-at >= 8:
		f.value = binary.LittleEndian.Uint64(b[at:])
		f.end = at + 8
	default:
		return false
	}
	return true
}

// repeats reports whether the next field of b has the same key as f.
func (f *field) repeats(b []byte) bool {
	key, _ := varint(b, f.end)
	return key == uint64(f.number)<<3|uint64(f.wire)
}

// The evidence that bytes are protobuf is counted in rough bits: random bytes
// reach a score of n about once in 2^n tries.
const (
	someEvidence   = 6
	goodEvidence   = 12
	strongEvidence = 22
	// evidenceFields is how many fields are looked at.
	evidenceFields = 48
)

// witness weighs the evidence of a message's first fields.
type witness struct{ fields int }

// weigh returns the evidence that b is a message, or -1 if it is none.
func (w *witness) weigh(b []byte) int {
	score := 0
	var f field
	for f.end < len(b) && w.fields < evidenceFields {
		w.fields++
		before := f
		if !f.read(b, f.end) {
			return -1
		}
		switch step := f.number - before.number; {
		case step == 0 && f.wire != wireBytes:
			// Runs of equal bytes read as a repeated number.
		case step <= 2:
			score += 4
		case step <= 16:
			score += 2
		case f.number >= 2048:
			score -= 2
		}
		if f.wire == wireBytes && f.end > int(f.value) {
			score += w.weighContent(b[f.value:f.end])
		}
	}
	return max(score, 0)
}

func (w *witness) weighContent(b []byte) int {
	if printable(b) {
		return 2 + min(len(b), 8)
	}
	return 2 + max(w.weigh(b), 0)
}

func evidence(b []byte) int { return new(witness).weigh(b) }

// printable reports whether b starts like a line of text.
func printable(b []byte) bool {
	const looked = 32
	var all byte
	for _, v := range b[:min(len(b), looked)] {
		if v < ' ' {
			return false
		}
		all |= v
	}
	return all < utf8.RuneSelf || len(b) > maxText || utf8.Valid(b)
}

// typeOfAny returns a hash of the type URL if b is a google.protobuf.Any, and else 0.
func typeOfAny(b []byte) uint32 {
	const urlKey, valueKey = 1<<3 | wireBytes, 2<<3 | wireBytes
	if len(b) < 2 || b[0] != urlKey || b[1] > maxText || int(b[1])+2 > len(b) {
		return 0
	}
	url, rest := b[2:2+b[1]], b[2+b[1]:]
	if len(rest) > 0 && rest[0] != valueKey || !printable(url) || bytes.IndexByte(url, '/') < 0 {
		return 0
	}
	return 1 + uint32(hashBytes(url)%255)
}

// variantOf tells apart the messages that share an envelope. An envelope has a
// few fields, of which one is a message: a case of a oneof, or an Any.
func variantOf(b []byte) (variant uint64) {
	const mostFields, mostDepth = 6, 3
	for range mostDepth {
		if url := typeOfAny(b); url != 0 {
			return mix(variant, uint64(url)<<32)
		}
		var f, inner field
		for n := 0; f.end < len(b); n++ {
			if n == mostFields || !f.read(b, f.end) {
				return variant
			}
			if f.wire != wireBytes || printable(b[f.value:f.end]) || evidence(b[f.value:f.end]) < 4 {
				continue
			}
			if inner.number != 0 {
				return variant
			}
			inner = f
		}
		if 2*(inner.end-int(inner.value)) <= len(b) {
			return variant
		}
		variant = mix(variant, uint64(inner.number))
		b = b[inner.value:inner.end]
	}
	return variant
}
