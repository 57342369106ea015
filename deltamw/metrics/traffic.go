package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickdelta/tickdelta/deltamw/traffic"
)

// costMetrics are the counters of a [traffic.Cost].
type costMetrics struct{ datagrams, bytes *prometheus.Desc }

// countMetrics are the counters of a [traffic.Count].
type countMetrics struct{ messages, bytes, wireBytes *prometheus.Desc }

var (
	wireMetrics   = newCostMetrics("wire", "that the network carried")
	plainMetrics  = newCostMetrics("plain", "that the network would have carried without tickdelta")
	streamMetrics = newCountMetrics("stream")
	typeMetrics   = newCountMetrics("type")
	unrecorded    = prometheus.NewDesc("tickdelta_unrecorded_total", "Messages that are missing from the traces.", nil, nil)
)

func newCostMetrics(name, meaning string) costMetrics {
	labels := []string{"direction"}
	return costMetrics{
		datagrams: prometheus.NewDesc("tickdelta_"+name+"_datagrams_total", "Estimated datagrams "+meaning+".", labels, nil),
		bytes:     prometheus.NewDesc("tickdelta_"+name+"_ip_bytes_total", "Estimated IP bytes "+meaning+".", labels, nil),
	}
}

func newCountMetrics(label string) countMetrics {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("tickdelta_"+label+"_"+name+"_total", help+", by "+label+".", []string{"direction", label}, nil)
	}
	return countMetrics{
		messages:  desc("messages", "The game's messages"),
		bytes:     desc("bytes", "The size of the game's messages"),
		wireBytes: desc("wire_bytes", "The coded size of the game's messages"),
	}
}

func describeTraffic(out chan<- *prometheus.Desc) {
	for _, m := range []costMetrics{wireMetrics, plainMetrics} {
		out <- m.datagrams
		out <- m.bytes
	}
	for _, m := range []countMetrics{streamMetrics, typeMetrics} {
		out <- m.messages
		out <- m.bytes
		out <- m.wireBytes
	}
	out <- unrecorded
}

func collectTraffic(out chan<- prometheus.Metric, report traffic.Report) {
	for direction, flow := range map[string]traffic.Flow{"sent": report.Sent, "received": report.Received} {
		wireMetrics.collect(out, direction, flow.Wire)
		plainMetrics.collect(out, direction, flow.Plain)
		streamMetrics.collect(out, direction, flow.Streams)
		typeMetrics.collect(out, direction, flow.Types)
	}
	out <- prometheus.MustNewConstMetric(unrecorded, prometheus.CounterValue, float64(report.Unrecorded))
}

func (m costMetrics) collect(out chan<- prometheus.Metric, direction string, cost traffic.Cost) {
	out <- prometheus.MustNewConstMetric(m.datagrams, prometheus.CounterValue, float64(cost.Datagrams), direction)
	out <- prometheus.MustNewConstMetric(m.bytes, prometheus.CounterValue, float64(cost.Bytes), direction)
}

func (m countMetrics) collect(out chan<- prometheus.Metric, direction string, counts map[string]traffic.Count) {
	for name, count := range counts {
		out <- prometheus.MustNewConstMetric(m.messages, prometheus.CounterValue, float64(count.Messages), direction, name)
		out <- prometheus.MustNewConstMetric(m.bytes, prometheus.CounterValue, float64(count.Bytes), direction, name)
		out <- prometheus.MustNewConstMetric(m.wireBytes, prometheus.CounterValue, count.WireBytes, direction, name)
	}
}
