package learned

import (
	"math/bits"
	"sync"
	"unsafe"
)

// memo is what both ends have learned up to one state.
type memo struct {
	tracks *buffer[track] // in order of position
	warm   *buffer[byte]  // a bit for each byte of the state: has anything ever happened there?
	length int            // of the state
	// These count towards maxSeen, and learning slows as they do.
	changesSeen, eventsSeen int
	// jumpless counts the payloads since the last jump. It is only a hint to the encoder.
	jumpless uint32
	// Allocated apart, the rows are aligned and the collector need not scan them.
	model *model
}

// track is the recent past of one byte that has been changing.
type track struct {
	pos   int32
	state uint32 // change.go has the layout
}

var initialMemo = &memo{model: new(model), tracks: new(buffer[track]), warm: new(buffer[byte])}

var (
	memos        = sync.Pool{New: func() any { return &memo{model: new(model)} }}
	trackBuffers bufferPool[track]
	warmBuffers  bufferPool[byte]
)

func (m *memo) Size() int {
	return int(unsafe.Sizeof(*m)+unsafe.Sizeof(*m.model)) + cap(m.warm.items) + cap(m.tracks.items)*int(unsafe.Sizeof(track{}))
}

func (m *memo) Release() {
	trackBuffers.put(m.tracks)
	warmBuffers.put(m.warm)
	m.tracks, m.warm = nil, nil
	memos.Put(m)
}

// buffer lets a slice go through a pool without an allocation.
type buffer[T any] struct{ items []T }

// bufferPool has a pool for each power of two, so that a buffer's capacity
// follows from its length alone.
type bufferPool[T any] [32]sync.Pool

func sizeClass(n int) int { return bits.Len(uint(max(n, 64) - 1)) }

func (p *bufferPool[T]) copyOf(items []T) *buffer[T] {
	class := sizeClass(len(items))
	b, ok := p[class].Get().(*buffer[T])
	if !ok {
		b = &buffer[T]{make([]T, 0, 1<<class)}
	}
	b.items = append(b.items[:0], items...)
	return b
}

func (p *bufferPool[T]) put(b *buffer[T]) { p[sizeClass(len(b.items))].Put(b) }
