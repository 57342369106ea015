// Package metrics exports the [deltamw.Stats] of any number of connections to
// Prometheus, as totals. docs/reference/metrics.md says how to read them.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
)

// Source is a connection: a [*deltamw.Conn] or a [*deltamw.Endpoint].
type Source interface {
	Stats() deltamw.Stats
}

// Collector is a [prometheus.Collector]. The zero Collector is ready for use,
// from any goroutine. For totals by room or region, register one for each with
// [prometheus.WrapRegistererWith].
type Collector struct {
	// Meter, if set, adds a Meter's figures to the metrics: IP bytes and datagrams, and the
	// bytes of each stream and each type of message. Set it before registering the
	// Collector.
	Meter *traffic.Meter

	mu      sync.Mutex
	sources map[*Source]struct{}
	// departed keeps the counters from falling when a connection is removed.
	departed deltamw.Stats
}

// Add counts a connection until remove is called. What it has done by then
// stays in the totals. remove may be called twice.
func (c *Collector) Add(source Source) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sources == nil {
		c.sources = map[*Source]struct{}{}
	}
	c.sources[&source] = struct{}{}
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sources, &source)
		last := source.Stats()
		last.PendingRecords, last.PendingBytes, last.QueuedBytes, last.Memory, last.RTT = 0, 0, 0, 0, 0
		c.departed.Add(&last)
	})
}

// Total returns the sum over all connections, past and present.
func (c *Collector) Total() deltamw.Stats {
	total, _ := c.sum()
	return total
}

func (c *Collector) sum() (total deltamw.Stats, connections int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total = c.departed
	for source := range c.sources {
		stats := (*source).Stats()
		total.Add(&stats)
	}
	return total, len(c.sources)
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	if c.Meter != nil {
		describeTraffic(out)
	}
	out <- connections
	for _, m := range numbers {
		out <- m.desc
	}
	for _, m := range byReason {
		out <- m.desc
	}
	for _, m := range durations {
		out <- m.desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	if c.Meter != nil {
		collectTraffic(out, c.Meter.Report())
	}
	total, count := c.sum()
	out <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, float64(count))
	for _, m := range numbers {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, m.read(&total))
	}
	for _, m := range byReason {
		for reason, n := range m.read(&total).All() {
			out <- prometheus.MustNewConstMetric(m.desc, prometheus.CounterValue, float64(n), reason.String())
		}
	}
	for _, m := range durations {
		h, buckets := m.read(&total), map[float64]uint64{}
		for bound, n := range h.Buckets() {
			buckets[bound.Seconds()] = n
		}
		out <- prometheus.MustNewConstHistogram(m.desc, h.Count, h.Sum.Seconds(), buckets)
	}
}
