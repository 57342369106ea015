package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickdelta/tickdelta/deltamw"
)

type stats = deltamw.Stats

type metric[T any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(*stats) T
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tickdelta_"+name, help, labels, nil)
}

func counter(name, help string, read func(*stats) uint64) metric[float64] {
	return metric[float64]{describe(name+"_total", help), prometheus.CounterValue, func(s *stats) float64 { return float64(read(s)) }}
}

func gauge(name, help string, read func(*stats) float64) metric[float64] {
	return metric[float64]{describe(name, help), prometheus.GaugeValue, read}
}

var connections = describe("connections", "Connections now counted.")

var numbers = []metric[float64]{
	counter("published", "Snapshots and messages that the game handed over.", func(s *stats) uint64 { return s.Published }),
	counter("published_bytes", "Their size before compression.", func(s *stats) uint64 { return s.PublishedBytes }),
	counter("sent_packets", "Packets handed to the transport.", func(s *stats) uint64 { return s.SentPackets }),
	counter("sent_bytes", "Their size, with headers, acks and repeats.", func(s *stats) uint64 { return s.SentBytes }),
	counter("deltas", "Deltas sent, without repeats.", func(s *stats) uint64 { return s.Deltas }),
	counter("payload_bytes", "Payloads of the snapshots sent.", func(s *stats) uint64 { return s.PayloadBytes }),
	counter("header_bytes", "Headers of the snapshots sent.", func(s *stats) uint64 { return s.HeaderBytes }),
	counter("encodes", "Runs of a codec's encoder.", func(s *stats) uint64 { return s.Encodes }),
	counter("retries", "Snapshots, messages and parts sent again.", func(s *stats) uint64 { return s.Retries }),
	counter("resync_bytes", "Size of the full snapshots sent for resyncs.", func(s *stats) uint64 { return s.ResyncBytes }),
	counter("throttled", "Times that a stream waited at its pending records, bytes or memory.", func(s *stats) uint64 { return s.Throttled }),
	counter("overdue", "Times that a stream passed its pending age or retries.", func(s *stats) uint64 { return s.Overdue }),
	counter("rejected", "Calls that a limit refused.", func(s *stats) uint64 { return s.Rejected }),
	counter("lost_events", "Events that the OnEvent hook was too slow for.", func(s *stats) uint64 { return s.LostEvents }),
	counter("received_packets", "Packets from the transport.", func(s *stats) uint64 { return s.ReceivedPackets }),
	counter("received_bytes", "Their size.", func(s *stats) uint64 { return s.ReceivedBytes }),
	counter("installed", "Snapshots and messages rebuilt, verified and accepted.", func(s *stats) uint64 { return s.Installed }),
	counter("installed_bytes", "Their size after decompression.", func(s *stats) uint64 { return s.InstalledBytes }),
	counter("missing_baselines", "Deltas whose baseline was not held.", func(s *stats) uint64 { return s.MissingBaselines }),
	counter("resync_requests", "Resyncs that this end asked for.", func(s *stats) uint64 { return s.ResyncRequests }),
	counter("errors", "Messages refused as damaged or malformed.", func(s *stats) uint64 { return s.Errors }),
	gauge("pending_records", "Snapshots waiting for an ack.", func(s *stats) float64 { return float64(s.PendingRecords) }),
	gauge("pending_bytes", "What was sent for them.", func(s *stats) float64 { return float64(s.PendingBytes) }),
	gauge("queued_bytes", "What Send and Post hold.", func(s *stats) float64 { return float64(s.QueuedBytes) }),
	gauge("memory_bytes", "What counts against the memory limits.", func(s *stats) float64 { return float64(s.Memory) }),
	gauge("longest_rtt_seconds", "Smoothed round trip of the slowest connection.", func(s *stats) float64 { return s.RTT.Seconds() }),
}

var byReason = []metric[deltamw.Counts]{
	{desc: describe("fulls_total", "Full snapshots sent.", "reason"), read: func(s *stats) deltamw.Counts { return s.Fulls }},
	{desc: describe("resyncs_total", "Epochs opened after a stream's first.", "reason"), read: func(s *stats) deltamw.Counts { return s.Resyncs }},
	{desc: describe("drops_total", "What was dropped, on its way out or in.", "reason"), read: func(s *stats) deltamw.Counts { return s.Drops }},
}

var durations = []metric[deltamw.Histogram]{
	{desc: describe("decode_seconds", "Time to rebuild and verify a snapshot."), read: func(s *stats) deltamw.Histogram { return s.DecodeTime }},
	{desc: describe("converge_seconds", "Time from re-attaching to the next install or ack."), read: func(s *stats) deltamw.Histogram { return s.ConvergeTime }},
}
