package send

import (
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
)

// A stream keeps its place for this long after its last refused call.
const turnPatience = time.Second

// turns is the line of Latest streams whose last state was refused for lack of memory.
// Without it, the streams that the game publishes first in each tick would take all that comes free.
type turns struct{ waiting []turn }

type turn struct {
	stream    *latest
	size      int
	refusedAt path.Instant
}

func (t *turns) find(stream *latest) int {
	return slices.IndexFunc(t.waiting, func(each turn) bool { return each.stream == stream })
}

func (t *turns) join(stream *latest, size int, now path.Instant) {
	if i := t.find(stream); i >= 0 {
		t.waiting[i] = turn{stream, size, now}
	} else {
		t.waiting = append(t.waiting, turn{stream, size, now})
	}
}

func (t *turns) leave(stream *latest) {
	if i := t.find(stream); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
}

// promisedBefore returns the memory that goes to others before a stream may have size bytes.
// A small state does not wait for a much larger one, to which it would make little difference.
func (t *turns) promisedBefore(stream *latest, size int, now path.Instant) (promised int) {
	for _, each := range t.waiting {
		if each.stream == stream {
			break
		}
		if now.Sub(each.refusedAt) < turnPatience && each.size <= 2*size {
			promised += each.size
		}
	}
	return promised
}
