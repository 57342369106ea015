// Package ring is a first-in, first-out queue that reuses its memory.
package ring

// Queue is a queue of T. The zero Queue is empty. Its owner bounds it.
type Queue[T any] struct {
	items      []T
	head, size int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.size }

// At returns item i, counted from the oldest. The pointer holds until the next Push.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds the newest item.
func (q *Queue[T]) Push(item T) {
	if q.size == len(q.items) {
		grown := make([]T, max(4, 2*q.size))
		copy(grown[copy(grown, q.items[q.head:]):], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	q.size++
	*q.At(q.size - 1) = item
}

// Pop removes and returns the oldest item of a queue that is not empty.
func (q *Queue[T]) Pop() T {
	var zero T
	item := *q.At(0)
	*q.At(0) = zero
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.size--
	return item
}
