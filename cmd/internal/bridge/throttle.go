package bridge

import (
	"sync"
	"time"
)

// A throttle lets so many lines of one topic through in each period.
const (
	throttleBurst  = 10
	throttlePeriod = 10 * time.Second
)

// throttle limits log lines by topic, so that a flood of one does not hide another. Topics are constants.
type throttle struct {
	mu     sync.Mutex
	topics map[string]*topic
}

type topic struct {
	since           time.Time
	passed, skipped int
}

// allow reports whether to log a line, and how many were skipped before it.
func (t *throttle) allow(name string, now time.Time) (ok bool, skipped int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.topics == nil {
		t.topics = map[string]*topic{}
	}
	p := t.topics[name]
	if p == nil {
		p = new(topic)
		t.topics[name] = p
	}
	if now.Sub(p.since) >= throttlePeriod {
		p.since = now
		p.passed = 0
	}
	if p.passed == throttleBurst {
		p.skipped++
		return false, 0
	}
	p.passed++
	skipped, p.skipped = p.skipped, 0
	return true, skipped
}
