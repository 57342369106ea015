package deltamw

import (
	"sync"
	"unique"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
)

// share does the work on one state once for all the members of a Room: the
// check against the schema, the cut to an older schema, and the coding against
// each distinct baseline. A nil share does the work each time.
type share struct {
	// retiring keeps results from being released while a member is taking one.
	retiring sync.RWMutex
	retired  bool

	mu    sync.Mutex
	tasks map[taskKey]*task
}

func newShare() *share { return &share{tasks: map[taskKey]*task{}} }

type step uint8

const (
	stepCheck step = iota
	stepNarrow
	stepCode
)

type taskKey struct {
	step   step
	format unique.Handle[string]
	base   uint64
}

// task is one piece of shared work. A narrowed state is kept as a payload.
type task struct {
	once sync.Once
	coded
}

// do returns the result of work with a reference for the caller, running it
// unless another member has, and reports whether it ran.
func (s *share) do(key taskKey, work func() coded) (result coded, ran bool) {
	if s == nil {
		return work(), true
	}
	s.retiring.RLock()
	defer s.retiring.RUnlock()
	if s.retired {
		return work(), true
	}
	s.mu.Lock()
	t := s.tasks[key]
	if t == nil {
		t = new(task)
		s.tasks[key] = t
	}
	s.mu.Unlock()
	t.once.Do(func() { t.coded, ran = work(), true })
	return t.retain(), ran
}

// retire releases the results. A member that is slow to send then works alone.
func (s *share) retire() {
	if s == nil {
		return
	}
	s.retiring.Lock()
	defer s.retiring.Unlock()
	for _, t := range s.tasks {
		t.release()
	}
	s.retired, s.tasks = true, nil
}

func (s *share) check(f *format, state *store.Bytes) error {
	if f == nil {
		return nil
	}
	result, _ := s.do(taskKey{step: stepCheck, format: f.key}, func() coded {
		return coded{err: f.structured.Check(state.B)}
	})
	return result.err
}

func (s *share) narrow(f *format, state *store.Bytes) (*store.Bytes, error) {
	result, _ := s.do(taskKey{step: stepNarrow, format: f.key}, func() coded {
		narrowed, err := narrow(f, state)
		return coded{payload: narrowed, err: err}
	})
	return result.payload, result.err
}

func (s *share) code(f *format, base *store.Snapshot, state *store.Bytes) (result coded, ran bool) {
	return s.do(taskKey{step: stepCode, format: f.key, base: base.ID()}, func() coded {
		return runCodec(f, base, state)
	})
}
