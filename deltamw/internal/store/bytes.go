// Package store keeps states, payloads and memos in pooled memory with
// reference counts, so that many connections can hold one copy and the steady
// state allocates nothing. What it holds never changes.
package store

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Sizes are rounded up to one of eight steps per doubling, wasting under an eighth.
const (
	stepBits = 3
	minSize  = 64
)

var (
	bytesPools [32 << stepBits]sync.Pool
	lastID     atomic.Uint64
)

// Bytes is a shared, immutable byte string.
type Bytes struct {
	B []byte
	// Sum is the checksum of B, if NewState made it.
	Sum uint32

	id   uint64
	refs atomic.Int32
	// owner is set if only one connection ever sees the bytes. charged then counts the references that its account has charged.
	owner   *Account
	charged int
}

// Footprint returns the memory that a copy of n bytes takes.
func Footprint(n int) int {
	_, size := class(n)
	return size
}

func class(n int) (index, size int) {
	n = max(n, minSize) - 1
	shift := bits.Len(uint(n)) - 1 - stepBits
	steps := n>>shift + 1
	return shift<<stepBits + steps - 1<<stepBits, steps << shift
}

// Copy returns a copy of b with one reference.
func Copy(b []byte) *Bytes {
	index, size := class(len(b))
	stored, ok := bytesPools[index].Get().(*Bytes)
	if !ok {
		stored = &Bytes{B: make([]byte, 0, size)}
	}
	stored.B = append(stored.B[:0], b...)
	stored.id = lastID.Add(1)
	stored.refs.Store(1)
	stored.owner = nil
	return stored
}

// NewState is Copy for a state, whose checksum it takes.
func NewState(b []byte) *Bytes {
	stored := Copy(b)
	stored.Sum = wire.Sum(stored.B)
	return stored
}

// Size returns the memory held. A nil Bytes holds none.
func (b *Bytes) Size() int {
	if b == nil {
		return 0
	}
	return cap(b.B)
}

// Retain adds a reference and returns b.
func (b *Bytes) Retain() *Bytes {
	b.refs.Add(1)
	return b
}

// Release drops a reference. It does nothing to a nil Bytes.
func (b *Bytes) Release() {
	if b != nil && b.refs.Add(-1) == 0 {
		index, _ := class(cap(b.B))
		bytesPools[index].Put(b)
	}
}

// Scratch is a buffer for work whose size is not known beforehand.
type Scratch struct{ B []byte }

var scratchPool = sync.Pool{New: func() any { return new(Scratch) }}

// Borrow returns an empty buffer.
func Borrow() *Scratch { return scratchPool.Get().(*Scratch) }

// Return gives the buffer back.
func (s *Scratch) Return() {
	s.B = s.B[:0]
	scratchPool.Put(s)
}
