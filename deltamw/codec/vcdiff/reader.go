package vcdiff

import "math"

// reader keeps its first error, and yields zeros after it.
type reader struct {
	rest []byte
	name string
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) failInside(what string) {
	// The strings are joined here because passing them to the formatter would move the reader
	// to the heap.
	r.fail(malformed("%s", "truncated: the "+r.name+" ends before the end of "+what))
}

func (r *reader) take(n int, what string) []byte {
	if n > len(r.rest) {
		r.failInside(what)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte(what string) byte {
	if taken := r.take(1, what); len(taken) > 0 {
		return taken[0]
	}
	return 0
}

func (r *reader) int(what string) int { return int(r.integer(what, math.MaxInt)) }

// integer reads a number of at most largest, which is one less than a power of two.
func (r *reader) integer(what string, largest uint64) uint64 {
	var n uint64
	for i, digit := range r.rest {
		if n > largest>>7 {
			r.fail(malformed("%s overflows", what))
			return 0
		}
		n = n<<7 | uint64(digit&0x7f)
		if digit < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.failInside(what)
	return 0
}

// finish demands that every byte was used.
func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail(malformed("%d bytes of the %s are left over", len(r.rest), r.name))
	}
	return r.err
}
