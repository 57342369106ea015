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

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/internal/ipcost"
)

// Link names the transport under the connections. A [Meter] adds that transport's headers
// and acks to its estimate.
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
	// Link is the transport under the connections. The default is KCP.
	Link Link

	// Type, if set, names the type of a message, for Flow.Types. It also sees what
	// peers send, so it must cope with any bytes and with an empty message. It should be
	// quick and answer from a fixed set of names, which are cut to 64 bytes. It runs on
	// several goroutines at once, and must neither keep the bytes nor call the connection.
	Type func(deltamw.Message) string

	// Record, if set, is a folder in which each connection's messages are written
	// as traces. The traces hold all that the game sends, passwords included.
	Record string
	// RecordBytes is the size of all traces at which recording stops. The default is 256 MiB.
	RecordBytes int64
}

// Meter sums the traffic of many connections. Make one with [NewMeter].
// Its methods may be called from any goroutine.
type Meter metering.Meter

// NewMeter returns a Meter. It has no goroutine, and there is nothing to close.
func NewMeter(config Config) *Meter {
	return (*Meter)(metering.NewMeter(metering.Config{
		Link:        config.Link.costs(),
		Type:        config.Type,
		Record:      config.Record,
		RecordBytes: cmp.Or(config.RecordBytes, 256<<20),
	}))
}

// Report returns the sum over all connections, past and present.
func (m *Meter) Report() Report {
	meter := (*metering.Meter)(m)
	report := newReport(meter.Flows())
	report.Unrecorded, report.RecordErr = meter.Unrecorded()
	return report
}
