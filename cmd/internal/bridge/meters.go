package bridge

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/metrics"
)

// meters is the bridge's metrics. No label has a value that a peer chooses.
type meters struct {
	registry *prometheus.Registry
	protocol metrics.Collector

	players, pluginPlayers prometheus.Gauge
	misfits                prometheus.Counter
	ipBytes, packets       *prometheus.CounterVec
	reattached, ignored    prometheus.Counter
	refused, left          *prometheus.CounterVec
	dropped                *prometheus.CounterVec
	gameBytes, linkBytes   *prometheus.CounterVec
}

func newMeters() *meters {
	m := &meters{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(&m.protocol, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: "tickdelta", Subsystem: "bridge", Name: name, Help: help}, labels)
	}
	m.players = factory.NewGauge(prometheus.GaugeOpts{Name: "tickdelta_bridge_players", Help: "Players now."})
	m.pluginPlayers = factory.NewGauge(prometheus.GaugeOpts{Name: "tickdelta_bridge_plugin_players", Help: "Players with whom a plugin is in use."})
	m.misfits = counter("misfits_total", "Sessions whose bytes stopped fitting the length prefix.").WithLabelValues()
	m.ipBytes = counter("ip_bytes_total", "IP bytes on the link, and as direct play would have had them.", "direction", "path")
	m.packets = counter("packets_total", "IP packets on the link, and as direct play would have had them.", "direction", "path")
	m.reattached = counter("reattached_total", "Sessions that moved to a new channel after a break.").WithLabelValues()
	m.ignored = counter("ignored_datagrams_total", "Datagrams on the listening port that reached no player.").WithLabelValues()
	m.refused = counter("refused_total", "Players that were turned away.", "cause")
	m.left = counter("left_total", "Sessions that have ended.", "cause")
	m.dropped = counter("dropped_messages_total", "Messages that came over the link and were not given to the game.", "cause")
	m.gameBytes = counter("game_bytes_total", "Bytes of the game's messages, sent to or received from the link.", "direction")
	m.linkBytes = counter("link_bytes_total", "UDP payload of the link, with all its headers, acks and pings.", "direction")
	// A series that begins with its first event hides that event from increase().
	begin(m.refused, append(link.Refusals(), causeUnreachable)...)
	begin(m.left, causeGame, causeGameLost, causePeer, causeLink, causeDenied, causeIdle, causeQuery, causeShutdown)
	begin(m.dropped, "late", "overflow", "undeliverable")
	return m
}

func (m *meters) watchPool(pool *deltamw.MemoryPool) {
	promauto.With(m.registry).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "tickdelta_bridge_memory_bytes", Help: "What all sessions hold of max-memory."},
		func() float64 { return float64(pool.Used()) })
}

// addFlow counts what one direction of a session has carried between two readings.
func (m *meters) addFlow(direction string, before, now flow) {
	m.gameBytes.WithLabelValues(direction).Add(float64(now.gameBytes - before.gameBytes))
	m.linkBytes.WithLabelValues(direction).Add(float64(now.linkBytes - before.linkBytes))
	m.ipBytes.WithLabelValues(direction, "link").Add(float64(now.ipBytes - before.ipBytes))
	m.packets.WithLabelValues(direction, "link").Add(float64(now.packets - before.packets))
	m.ipBytes.WithLabelValues(direction, "direct").Add(float64(now.directIPBytes - before.directIPBytes))
	m.packets.WithLabelValues(direction, "direct").Add(float64(now.directPackets - before.directPackets))
}

func begin(counters *prometheus.CounterVec, causes ...string) {
	for _, cause := range causes {
		counters.WithLabelValues(cause)
	}
}
