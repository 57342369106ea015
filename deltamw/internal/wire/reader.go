package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// reader takes fields off a byte slice. After its first error every field
// reads as zero, so a parser checks once, at the end.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
	r.rest = nil
}

func (r *reader) take(n int, field string) []byte {
	if n > len(r.rest) {
		r.fail("truncated in the %s", field)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// fixed reads a little-endian number of n bytes.
func (r *reader) fixed(n int, field string) uint64 {
	var value uint64
	for i, b := range r.take(n, field) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func (r *reader) byte(field string) byte { return byte(r.fixed(1, field)) }

func (r *reader) number(limit uint64, field string) uint64 {
	value, width := binary.Uvarint(r.rest)
	switch {
	case width == 0:
		r.fail("truncated in the %s", field)
		return 0
	case width < 0 || value > limit:
		r.fail("the %s is above %d", field, limit)
		return 0
	}
	r.rest = r.rest[width:]
	return value
}

func (r *reader) counter(field string) uint64 { return r.number(MaxNumber, field) }

func (r *reader) count(limit int, field string) int { return int(r.number(uint64(limit), field)) }

func (r *reader) stream() uint16 { return uint16(r.number(math.MaxUint16, "stream")) }

func (r *reader) flag(field string) bool { return r.number(1, field) == 1 }

func (r *reader) sized(field string) []byte { return r.take(r.count(math.MaxInt32, field), field) }

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
