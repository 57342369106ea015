package fields

import (
	"math/bits"
	"sync"
	"unsafe"
)

// buffers pools the slices of memos by capacity. A finished memo's capacities
// follow from its lengths alone, so its size does not depend on what the pool
// held, and at most a fifth of it is spare.
type buffers[T any] struct{ classes [4 * bits.UintSize]sync.Pool }

// sizeClass rounds n up to three significant bits.
func sizeClass(n int) (class, capacity int) {
	if n == 0 {
		return 0, 0
	}
	shift := max(bits.Len(uint(n-1))-3, 0)
	lead := max((n-1)>>shift, 3) + 1
	return 4*shift + lead - 4, lead << shift
}

// empty returns an empty slice with the capacity for n, and takes s in exchange.
func (b *buffers[T]) empty(s []T, n int) []T { return b.resize(s[:0], n) }

// clone returns a copy of from, and takes s in exchange.
func (b *buffers[T]) clone(s, from []T) []T { return append(b.empty(s, len(from)), from...) }

// room returns s with room for n more.
func (b *buffers[T]) room(s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return b.resize(s, len(s)+n)
}

// resize returns s with the capacity for n, which is at least its length.
func (b *buffers[T]) resize(s []T, n int) []T {
	class, capacity := sizeClass(n)
	if capacity == cap(s) {
		return s
	}
	// The pools hold first elements, because a slice would be boxed on the heap.
	var moved []T
	if n > 0 {
		if first, ok := b.classes[class].Get().(*T); ok {
			moved = unsafe.Slice(first, capacity)[:0]
		} else {
			moved = make([]T, 0, capacity)
		}
		moved = append(moved, s...)
	}
	if cap(s) > 0 {
		class, _ = sizeClass(cap(s))
		b.classes[class].Put(unsafe.SliceData(s))
	}
	return moved
}

func held[T any](s []T) int { return cap(s) * int(unsafe.Sizeof(*new(T))) }
