package netconn

import (
	"sync"
	"time"
)

// monitor is a lock whose holder can wait for a change or for a deadline.
type monitor struct {
	sync.Mutex
	changed  sync.Cond
	deadline time.Time
	timer    *time.Timer
}

func (m *monitor) init() { m.changed.L = m }

// moveDeadline needs the lock. The zero time means none.
func (m *monitor) moveDeadline(t time.Time) {
	m.deadline = t
	m.changed.Broadcast()
}

// expired needs the lock.
func (m *monitor) expired() bool { return !m.deadline.IsZero() && time.Until(m.deadline) <= 0 }

// waitWithDeadline is changed.Wait, but also ends at the deadline. One goroutine at a time may call it.
func (m *monitor) waitWithDeadline() {
	if m.deadline.IsZero() {
		m.changed.Wait()
		return
	}
	if m.timer == nil {
		m.timer = time.AfterFunc(time.Until(m.deadline), m.wake)
	} else {
		m.timer.Reset(time.Until(m.deadline))
	}
	m.changed.Wait()
	m.timer.Stop()
}

func (m *monitor) wake() {
	m.Lock()
	defer m.Unlock()
	m.changed.Broadcast()
}
