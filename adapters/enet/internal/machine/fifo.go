package machine

// fifo is a queue whose items lie side by side and whose memory is reused.
type fifo[T any] struct {
	buf  []T
	head int
}

func (q *fifo[T]) len() int { return len(q.buf) - q.head }

// items returns the queue, oldest first. It is valid until the next push.
func (q *fifo[T]) items() []T { return q.buf[q.head:] }

func (q *fifo[T]) push(items ...T) {
	// Sliding down only when half is spent keeps the cost per item constant.
	if len(q.buf)+len(items) > cap(q.buf) && q.head >= q.len() {
		q.buf, q.head = q.buf[:copy(q.buf, q.items())], 0
	}
	q.buf = append(q.buf, items...)
}

func (q *fifo[T]) drop(n int) {
	if q.head += n; q.head == len(q.buf) {
		q.buf, q.head = q.buf[:0], 0
	}
}

// trim gives back the memory of an empty queue that a burst has made large.
func (q *fifo[T]) trim(keep int) {
	if q.len() == 0 && cap(q.buf) > keep {
		*q = fifo[T]{}
	}
}
