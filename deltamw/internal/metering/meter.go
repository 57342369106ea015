// Package metering does the counting and recording behind package traffic.
// Packages netconn, runner and session open a [Tap] for each connection and feed it.
//
// A traffic.Meter is a [Meter] without its methods, so a conversion leads from the
// first to the second, and the methods that feed it stay out of the public API.
package metering

import (
	"maps"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/ipcost"
)

// Config has no defaults. traffic.Config explains the fields.
type Config struct {
	Link        ipcost.Link
	Type        func(deltamw.Message) string
	Record      string
	RecordBytes int64
}

// Meter sums the traffic of many connections. Its methods may be called from any goroutine.
type Meter struct {
	config   Config
	streams  [2]labels
	types    [2]labels
	recorder *recorder

	mu   sync.Mutex
	taps map[*Tap]struct{}
	// departed keeps the totals from falling when a connection ends.
	departed Flows
}

// NewMeter returns a Meter that has counted nothing.
func NewMeter(config Config) *Meter {
	m := &Meter{config: config, taps: map[*Tap]struct{}{}}
	if config.Record != "" {
		m.recorder = newRecorder(config.Record, config.RecordBytes)
	}
	return m
}

// Flows returns the sum over all connections, past and present.
func (m *Meter) Flows() Flows {
	var total Flows
	m.mu.Lock()
	total.add(m.departed)
	taps := slices.Collect(maps.Keys(m.taps))
	m.mu.Unlock()
	for _, tap := range taps {
		total.add(tap.Flows())
	}
	return total
}

// Unrecorded returns how many messages are missing from the traces, and why the first of them is.
func (m *Meter) Unrecorded() (uint64, error) {
	if m.recorder == nil {
		return 0, nil
	}
	return m.recorder.failures()
}

func (m *Meter) retire(tap *Tap) {
	last := tap.Flows()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.taps, tap)
	m.departed.add(last)
}
