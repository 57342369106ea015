package store

import (
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Snapshot is a state with the memo that goes with it: all that a baseline needs.
type Snapshot struct {
	State *Bytes

	memo     codec.Memo
	memoSize int
	id       uint64
	refs     atomic.Int32
}

var snapshotPool = sync.Pool{New: func() any { return new(Snapshot) }}

// NewSnapshot returns a snapshot with one reference. It adds a reference to
// state and takes over memo, which may be nil.
func NewSnapshot(state *Bytes, memo codec.Memo) *Snapshot {
	s := snapshotPool.Get().(*Snapshot)
	s.State = state.Retain()
	s.memo = memo
	s.memoSize = 0
	s.id = state.id
	if memo != nil {
		s.memoSize = memo.Size()
		s.id = lastID.Add(1)
	}
	s.refs.Store(1)
	return s
}

// Baseline returns the snapshot as a codec takes it. A nil Snapshot is the empty baseline.
func (s *Snapshot) Baseline() codec.Baseline {
	if s == nil {
		return codec.Baseline{}
	}
	return codec.Baseline{State: s.State.B, Memo: s.memo}
}

// ID is equal for two snapshots only if they are the same baseline. That of a nil Snapshot is zero.
func (s *Snapshot) ID() uint64 {
	if s == nil {
		return 0
	}
	return s.id
}

// Size returns the memory of the state and the memo. A nil Snapshot holds none.
func (s *Snapshot) Size() int {
	if s == nil {
		return 0
	}
	return s.State.Size() + s.memoSize
}

// MemoSize returns the memory of the memo. A nil Snapshot has none.
func (s *Snapshot) MemoSize() int {
	if s == nil {
		return 0
	}
	return s.memoSize
}

// Retain adds a reference and returns s.
func (s *Snapshot) Retain() *Snapshot {
	s.refs.Add(1)
	return s
}

// Release drops a reference. It does nothing to a nil Snapshot.
func (s *Snapshot) Release() {
	if s == nil || s.refs.Add(-1) != 0 {
		return
	}
	s.Baseline().Release()
	s.State.Release()
	s.State, s.memo = nil, nil
	snapshotPool.Put(s)
}
