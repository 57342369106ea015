package send

import (
	"sync"
	"unique"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
)

// Share does the work on a state once for all the members of a Room: the check
// against the schema, the cut to an older schema, and the coding against each
// distinct baseline. A nil Share does the work each time.
//
// A member may come to its Share after the Room has cleared it for another
// state. That is harmless, because a key names all that its result depends on.
type Share struct {
	// clearing keeps results from being released while a member is taking one.
	clearing sync.RWMutex

	mu    sync.Mutex
	tasks map[taskKey]*task
	spare []*task
}

type step uint64

const (
	stepCheck step = iota
	stepNarrow
	stepCode
)

type taskKey struct {
	step   step
	base   uint64
	format unique.Handle[string]
	// The task holds a reference to state, so the pointer cannot come to mean other bytes.
	state *store.Bytes
}

// task is one piece of shared work. A narrowed state is kept as a payload.
type task struct {
	once sync.Once
	coded
}

// do returns the result of work with a reference for the caller, running it
// unless another member has, and reports whether it ran.
func (s *Share) do(key taskKey, work func() coded) (result coded, ran bool) {
	if s == nil {
		return work(), true
	}
	s.clearing.RLock()
	defer s.clearing.RUnlock()
	t := s.task(key)
	t.once.Do(func() {
		t.coded = work()
		ran = true
	})
	return t.retain(), ran
}

func (s *Share) task(key taskKey) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tasks[key]
	if t != nil {
		return t
	}
	if last := len(s.spare) - 1; last >= 0 {
		t = s.spare[last]
		s.spare = s.spare[:last]
	} else {
		t = new(task)
	}
	if s.tasks == nil {
		s.tasks = map[taskKey]*task{}
	}
	key.state.Retain()
	s.tasks[key] = t
	return t
}

// Clear releases the results, and returns how many there were.
func (s *Share) Clear() int {
	s.clearing.Lock()
	defer s.clearing.Unlock()
	count := len(s.tasks)
	for key, t := range s.tasks {
		key.state.Release()
		t.release()
		*t = task{}
		s.spare = append(s.spare, t)
	}
	clear(s.tasks)
	return count
}

// ClearAbove is Clear, if there are more than most results.
func (s *Share) ClearAbove(most int) {
	s.mu.Lock()
	count := len(s.tasks)
	s.mu.Unlock()
	if count > most {
		s.Clear()
	}
}

func (s *Share) check(f *terms.Format, state *store.Bytes) error {
	if f == nil {
		return nil
	}
	result, _ := s.do(taskKey{step: stepCheck, format: f.Key, state: state}, func() coded {
		return coded{err: f.Structured.Check(state.B)}
	})
	return result.err
}

func (s *Share) narrow(f *terms.Format, state *store.Bytes) (*store.Bytes, error) {
	result, _ := s.do(taskKey{step: stepNarrow, format: f.Key, state: state}, func() coded {
		narrowed, err := narrow(f, state)
		return coded{payload: narrowed, err: err}
	})
	return result.payload, result.err
}

func (s *Share) code(f *terms.Format, base *store.Snapshot, state *store.Bytes) (result coded, ran bool) {
	return s.do(taskKey{step: stepCode, format: f.Key, base: base.ID(), state: state}, func() coded {
		return runCodec(f, base, state)
	})
}
