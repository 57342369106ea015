package traffic

import "github.com/tickdelta/tickdelta/deltamw/internal/metering"

// Report is what one connection, or all those of a [Meter], have carried so far.
// It is a copy, which the caller may keep and change.
type Report struct {
	Sent, Received Flow

	// Unrecorded counts the messages that are missing from the traces of Config.Record.
	// Only [Meter.Report] sets it.
	Unrecorded uint64
	// RecordErr is why the first unrecorded message is missing, or nil.
	RecordErr error
}

// Flow is the traffic in one direction. It includes the acks that the transport
// sends in this direction for the packets of the opposite one.
type Flow struct {
	// Wire is an estimate of what the network carried, and Plain is an estimate of
	// what it would have carried without tickdelta.
	Wire, Plain Cost
	// Streams counts the messages by the decimal id of their stream, and Types counts
	// them by the name that Config.Type gave them. A Meter tells apart the first 256
	// streams and the first 256 types of each direction, and counts the rest under [Other].
	Streams, Types map[string]Count
}

// Other is the key in a [Flow] of all streams, or types, beyond the first 256.
const Other = "other"

// Cost is a number of datagrams, and their bytes from the IPv4 header on.
type Cost struct{ Datagrams, Bytes uint64 }

// Count describes the messages of one stream or of one type.
type Count struct {
	// Messages is the number of messages, and Bytes is their size before compression.
	Messages, Bytes uint64
	// WireBytes is their size after compression, without the transport's headers.
	// Messages that are coded together share their size in proportion to their lengths.
	WireBytes float64
}

// Ratio returns the IP bytes of both directions as a share of what the game would
// have sent. Above 1, tickdelta costs more than it saves. It is 1 before any traffic.
func (r Report) Ratio() float64 {
	plain := r.Sent.Plain.Bytes + r.Received.Plain.Bytes
	if plain == 0 {
		return 1
	}
	return float64(r.Sent.Wire.Bytes+r.Received.Wire.Bytes) / float64(plain)
}

func newReport(flows metering.Flows) Report {
	return Report{Sent: newFlow(flows[metering.Sent]), Received: newFlow(flows[metering.Received])}
}

func newFlow(f metering.Flow) Flow {
	return Flow{Wire: Cost(f.Wire), Plain: Cost(f.Plain), Streams: newCounts(f.Streams), Types: newCounts(f.Types)}
}

func newCounts(counts map[string]metering.Count) map[string]Count {
	public := make(map[string]Count, len(counts))
	for name, count := range counts {
		public[name] = Count(count)
	}
	return public
}
