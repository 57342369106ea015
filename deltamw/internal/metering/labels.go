package metering

import (
	"strings"
	"sync"
)

const (
	// maxNames is how many streams, and how many types, a [Meter] tells apart in
	// each direction. The first to be seen keep their places.
	maxNames = 256
	// other is the key of all further streams or types, as traffic.Other promises.
	other = "other"

	maxNameBytes = 64
)

// labels bounds a set of names that a peer may be able to choose.
type labels struct {
	mu    sync.Mutex
	known map[string]string
}

// admit returns the key under which a name is counted: short, valid UTF-8, and one of a bounded set.
func (l *labels) admit(name string) string {
	name = strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "?")
	l.mu.Lock()
	defer l.mu.Unlock()
	if label, ok := l.known[name]; ok {
		return label
	}
	if len(l.known) == maxNames {
		return other
	}
	if l.known == nil {
		l.known = map[string]string{}
	}
	label := strings.Clone(name)
	l.known[label] = label
	return label
}

// tally is one connection's counts under the labels of its Meter.
type tally struct {
	labels *labels
	counts map[string]*Count
}

func (t *tally) add(name string, more Count) {
	count := t.counts[name]
	if count == nil {
		count = t.under(t.labels.admit(name))
	}
	*count = count.plus(more)
}

func (t *tally) under(label string) *Count {
	if t.counts == nil {
		t.counts = map[string]*Count{}
	}
	if t.counts[label] == nil {
		t.counts[label] = new(Count)
	}
	return t.counts[label]
}

func (t *tally) snapshot() map[string]Count {
	counts := make(map[string]Count, len(t.counts))
	for label, count := range t.counts {
		counts[label] = *count
	}
	return counts
}
