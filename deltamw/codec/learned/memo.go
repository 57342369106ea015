package learned

import (
	"sync"
	"unsafe"
)

// memo is what both ends have learned up to one state.
type memo struct {
	model   model
	tracked []byte  // a bit for each byte of the state, set if it has a track
	tracks  []track // in the order of those bits
}

var initialMemo = &memo{model: initialModel()}

var memos = sync.Pool{New: func() any { return new(memo) }}

func (m *memo) Size() int {
	return int(unsafe.Sizeof(*m)) + cap(m.tracked) + cap(m.tracks)*int(unsafe.Sizeof(track{}))
}

func (m *memo) Release() { memos.Put(m) }

// store copies src into buf, or into a new buffer if buf is too small or
// would waste memory. The slack lets a pooled memo serve states that vary.
func store[T any](buf, src []T) []T {
	if n := len(src); cap(buf) < n || cap(buf) > 3*n+1024 {
		buf = make([]T, 0, n+n/4+64)
	}
	return append(buf[:0], src...)
}
