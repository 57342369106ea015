// Package traffic shows what connections cost on the wire: datagrams and IP bytes
// in both directions, beside what the game would have sent without tickdelta, and
// the bytes of each stream and each type of message. It can also record the
// messages as traces for "tickdelta compare".
//
// One [Meter] serves any number of connections. Give it to the Config of package
// netconn, runner or session, or let [Meter.Wrap] make the deltamw.Conn.
// docs/reference/metrics.md says how to read the figures.
package traffic

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/ipcost"
)

// Link names the transport under the connections, whose headers and acks the estimate adds.
type Link uint8

// The transports that a [Meter] knows. docs/reference/metrics.md gives the sizes assumed for each.
const (
	// KCP is kcp-go without FEC or encryption.
	KCP Link = iota
	TCP
	UDP
	Kcp2k
	ENet
	QUIC
)

func (l Link) costs() ipcost.Link {
	switch l {
	case TCP:
		return ipcost.TCP
	case UDP:
		return ipcost.UDP
	case Kcp2k:
		return ipcost.Kcp2k
	case ENet:
		return ipcost.ENet
	case QUIC:
		return ipcost.QUIC
	}
	return ipcost.KCP
}

// Config sets up a [Meter]. The zero Config counts totals and streams over kcp-go.
type Config struct {
	Link Link

	// Type, if set, names the type of a message. It sees what peers send, so it
	// must take any bytes, and none. It should be quick and answer from a fixed set
	// of names. It runs on several goroutines at once, and must neither keep the
	// bytes nor call the connection.
	Type func(deltamw.Message) string

	// Record, if set, is a folder in which each connection's messages are written
	// as traces. They hold all that the game sends, passwords included.
	Record string
	// RecordBytes is the size of all traces at which recording stops. The default is 256 MiB.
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
	departed Report
}

// NewMeter returns a Meter. It has no goroutine, and there is nothing to close.
func NewMeter(config Config) *Meter {
	m := &Meter{config: config, taps: map[*Tap]struct{}{}}
	if config.Record != "" {
		m.recorder = newRecorder(config.Record, cmp.Or(config.RecordBytes, 256<<20))
	}
	return m
}

// Report returns the sum over all connections, past and present.
func (m *Meter) Report() Report {
	var total Report
	m.mu.Lock()
	total.Add(m.departed)
	taps := slices.Collect(maps.Keys(m.taps))
	m.mu.Unlock()
	for _, tap := range taps {
		total.Add(tap.Report())
	}
	if m.recorder != nil {
		total.Unrecorded, total.RecordErr = m.recorder.failures()
	}
	return total
}

func (m *Meter) retire(tap *Tap) {
	last := tap.Report()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.taps, tap)
	m.departed.Add(last)
}
