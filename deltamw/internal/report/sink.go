package report

import "time"

// Counters are the plain counts of deltamw.Stats, which documents them.
type Counters struct {
	Published, PublishedBytes      uint64
	SentPackets, SentBytes         uint64
	Deltas                         uint64
	PayloadBytes, HeaderBytes      uint64
	Encodes, Retries, ResyncBytes  uint64
	Throttled, Overdue, Rejected   uint64
	ReceivedPackets, ReceivedBytes uint64
	Installed, InstalledBytes      uint64
	MissingBaselines               uint64
	ResyncRequests, Errors         uint64
}

// Message is a snapshot or message in plain form.
type Message struct {
	Stream   uint16
	Delivery uint8
	Tick     uint32
	Late     bool
	Bytes    []byte
}

// Sink takes a connection's events. Its methods are called under the connection's
// lock, and neither wait nor call back.
type Sink interface {
	// Full says that a full snapshot was sent. err is the codec's, if it failed.
	Full(stream uint16, reason Reason, err error)
	// Resync says that a stream gave up its baseline.
	Resync(stream uint16, reason Reason)
	// Drop says that a message was dropped. err may be nil.
	Drop(stream uint16, reason Reason, err error)
	// Carried says that a message first left or was installed, and what the wire
	// carried for it. The message's bytes hold only for the call.
	Carried(message Message, sent bool, wireBytes float64)
	// Decoded says how long it took to rebuild and verify something.
	Decoded(took time.Duration)
	// Converged says that something was installed or acked.
	Converged()
	// Fail says that the connection cannot go on. It ends once the present call is over.
	Fail(cause error)
}
