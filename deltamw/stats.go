package deltamw

import (
	"iter"
	"math"
	"math/bits"
	"time"
)

// Stats counts what a connection has done. Taking it allocates nothing.
type Stats struct {
	// Published counts the snapshots and messages that the game handed over.
	Published, PublishedBytes uint64
	// SentPackets counts all that went to the transport, acks and repeats included.
	SentPackets, SentBytes uint64
	// Deltas and Fulls count the snapshots sent, without repeats. In wire version 2 every
	// message given to Send counts as a delta.
	Deltas uint64
	Fulls  Counts
	// PayloadBytes is the size of their payloads, and HeaderBytes that of their headers.
	PayloadBytes, HeaderBytes uint64
	// Encodes counts the runs of a codec. Members of a Room share some.
	Encodes uint64
	// Retries counts snapshots, messages and parts that were sent again.
	Retries uint64
	// Resyncs counts the epochs opened after a stream's first.
	Resyncs Counts
	// ResyncBytes is the size of the full snapshots sent for them.
	ResyncBytes uint64
	// Throttled counts the times that a stream had to wait at Limits.PendingRecords,
	// Limits.PendingBytes or its share of Limits.Memory.
	Throttled uint64
	// Overdue counts the times that a stream passed Limits.PendingAge or Limits.PendingRetries.
	Overdue uint64
	// Rejected counts the calls that a limit refused with an error.
	Rejected uint64

	// ReceivedPackets counts all that came from the transport.
	ReceivedPackets, ReceivedBytes uint64
	// Installed counts the snapshots and messages that were rebuilt, verified and accepted.
	Installed, InstalledBytes uint64
	// MissingBaselines counts the deltas that came when their baseline was not held.
	MissingBaselines uint64
	// ResyncRequests counts the times that this end asked for a resync.
	ResyncRequests uint64
	// Errors counts the messages refused as damaged or malformed.
	Errors uint64
	// Drops counts what was dropped, on its way out or in.
	Drops Counts
	// DecodeTime is how long rebuilding and verifying took.
	DecodeTime Histogram
	// ConvergeTime is how long it took from re-attaching to the next install or ack.
	ConvergeTime Histogram

	// LostEvents counts the events that never reached Config.OnEvent, because too many were
	// waiting for it.
	LostEvents uint64

	// PendingRecords and PendingBytes are the snapshots now waiting for an ack.
	PendingRecords, PendingBytes int64
	// QueuedBytes is what Send and Post hold now.
	QueuedBytes int64
	// Memory is what now counts against Limits.Memory.
	Memory int64
	// RTT is the smoothed round trip, or zero before it is known.
	RTT time.Duration
}

// Stats returns the connection's figures so far.
func (e *Endpoint) Stats() Stats {
	e.lock()
	defer e.unlock()
	c := &e.env.Counters
	j := &e.journal
	records, bytes, queued := e.sender.Backlog()
	return Stats{
		Published: c.Published, PublishedBytes: c.PublishedBytes,
		SentPackets: c.SentPackets, SentBytes: c.SentBytes,
		Deltas: c.Deltas, Fulls: j.fulls, PayloadBytes: c.PayloadBytes, HeaderBytes: c.HeaderBytes,
		Encodes: c.Encodes, Retries: c.Retries, Resyncs: j.resyncs, ResyncBytes: c.ResyncBytes,
		Throttled: c.Throttled, Overdue: c.Overdue, Rejected: c.Rejected,

		ReceivedPackets: c.ReceivedPackets, ReceivedBytes: c.ReceivedBytes,
		Installed: c.Installed, InstalledBytes: c.InstalledBytes,
		MissingBaselines: c.MissingBaselines, ResyncRequests: c.ResyncRequests, Errors: c.Errors,
		Drops: j.drops, DecodeTime: j.decodeTime, ConvergeTime: j.convergeTime, LostEvents: j.lostEvents,

		PendingRecords: int64(records), PendingBytes: int64(bytes), QueuedBytes: int64(queued),
		Memory: int64(e.env.Account.Used()), RTT: e.env.RTT.Smoothed,
	}
}

// Add adds the figures of another connection. Of two round trips it keeps the longer.
func (s *Stats) Add(other *Stats) {
	s.Published += other.Published
	s.PublishedBytes += other.PublishedBytes
	s.SentPackets += other.SentPackets
	s.SentBytes += other.SentBytes
	s.Deltas += other.Deltas
	s.Fulls.add(&other.Fulls)
	s.PayloadBytes += other.PayloadBytes
	s.HeaderBytes += other.HeaderBytes
	s.Encodes += other.Encodes
	s.Retries += other.Retries
	s.Resyncs.add(&other.Resyncs)
	s.ResyncBytes += other.ResyncBytes
	s.Throttled += other.Throttled
	s.Overdue += other.Overdue
	s.Rejected += other.Rejected
	s.ReceivedPackets += other.ReceivedPackets
	s.ReceivedBytes += other.ReceivedBytes
	s.Installed += other.Installed
	s.InstalledBytes += other.InstalledBytes
	s.MissingBaselines += other.MissingBaselines
	s.ResyncRequests += other.ResyncRequests
	s.Errors += other.Errors
	s.Drops.add(&other.Drops)
	s.DecodeTime.add(&other.DecodeTime)
	s.ConvergeTime.add(&other.ConvergeTime)
	s.LostEvents += other.LostEvents
	s.PendingRecords += other.PendingRecords
	s.PendingBytes += other.PendingBytes
	s.QueuedBytes += other.QueuedBytes
	s.Memory += other.Memory
	s.RTT = max(s.RTT, other.RTT)
}

// Counts holds one count for each Reason.
type Counts struct{ byReason [reasonCount]uint64 }

// Of returns the count for one reason.
func (c Counts) Of(reason Reason) uint64 {
	if reason >= reasonCount {
		return 0
	}
	return c.byReason[reason]
}

// Total returns the sum over all reasons.
func (c Counts) Total() (total uint64) {
	for _, n := range c.byReason {
		total += n
	}
	return total
}

// All yields the counts that are not zero.
func (c Counts) All() iter.Seq2[Reason, uint64] {
	return func(yield func(Reason, uint64) bool) {
		for reason, n := range c.byReason {
			if n != 0 && !yield(Reason(reason), n) {
				return
			}
		}
	}
}

func (c *Counts) add(other *Counts) {
	for reason, n := range other.byReason {
		c.byReason[reason] += n
	}
}

// Histogram counts durations in buckets that double, from 1 µs to about a minute.
type Histogram struct {
	// Count is the number of durations, and Sum their total.
	Count uint64
	Sum   time.Duration

	buckets [27]uint64
}

// Buckets yields each bucket's upper bound, and how many durations were at most that.
func (h Histogram) Buckets() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		var total uint64
		for i, n := range h.buckets {
			total += n
			if !yield(time.Microsecond<<i, total) {
				return
			}
		}
	}
}

// Quantile returns the upper bound of the bucket that holds quantile q, such
// as 0.99, or zero for an empty histogram.
func (h Histogram) Quantile(q float64) (bound time.Duration) {
	if h.Count == 0 {
		return 0
	}
	rank := uint64(max(math.Ceil(q*float64(h.Count)), 1))
	for upper, total := range h.Buckets() {
		bound = upper
		if total >= rank {
			break
		}
	}
	return bound
}

func (h *Histogram) observe(d time.Duration) {
	h.Count++
	h.Sum += d
	if bucket := bits.Len64(uint64(max(d-1, 0) / time.Microsecond)); bucket < len(h.buckets) {
		h.buckets[bucket]++
	}
}

func (h *Histogram) add(other *Histogram) {
	h.Count += other.Count
	h.Sum += other.Sum
	for i, n := range other.buckets {
		h.buckets[i] += n
	}
}
