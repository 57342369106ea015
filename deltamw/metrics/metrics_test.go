package metrics_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/deltamw/metrics"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/transport"
)

// gather scrapes a collector. It gives a histogram's count, and a reason in braces.
func gather(collector *metrics.Collector) (map[string]float64, error) {
	registry := prometheus.NewPedanticRegistry()
	if err := registry.Register(collector); err != nil {
		return nil, err
	}
	families, err := registry.Gather()
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += "{" + label.GetValue() + "}"
			}
			values[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values, err
}

func scrape(t *testing.T, collector *metrics.Collector) map[string]float64 {
	t.Helper()
	values, err := gather(collector)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestCountersOutliveTheirConnectionAndGaugesDoNot(t *testing.T) {
	var collector metrics.Collector
	var ends [2]*deltamw.Endpoint
	var remove func()
	for i := range ends {
		var err error
		if ends[i], err = deltamw.NewEndpoint(deltamw.Config{}); err != nil {
			t.Fatal(err)
		}
		remove = collector.Add(ends[i])
	}
	ends[0].Connect()
	if err := ends[1].Publish(1, 1, make([]byte, 1000)); err != nil {
		t.Fatal(err)
	}
	for turn := range 10 {
		for packet := range ends[turn%2].Outgoing(time.Now()) {
			if err := ends[1-turn%2].Handle(packet.Bytes, time.Now()); err != nil {
				t.Fatal(err)
			}
		}
	}
	before := scrape(t, &collector)
	remove()
	remove()
	after := scrape(t, &collector)
	for name, want := range map[string][2]float64{
		"tickdelta_connections":           {2, 1},
		"tickdelta_published_bytes_total": {1000, 1000},
		"tickdelta_fulls_total{join}":     {1, 1},
		"tickdelta_decode_seconds":        {1, 1},
		"tickdelta_memory_bytes":          {before["tickdelta_memory_bytes"], float64(ends[0].Stats().Memory)},
	} {
		if got := [2]float64{before[name], after[name]}; got != want {
			t.Errorf("%s was %v and is %v, want %v", name, got[0], got[1], want)
		}
	}
}

type fixed deltamw.Stats

func (f fixed) Stats() deltamw.Stats { return deltamw.Stats(f) }

func TestEachNumberOfStatsMovesOneMetric(t *testing.T) {
	var stats fixed
	fields := reflect.ValueOf(&stats).Elem()
	for i := range fields.NumField() {
		field, value := fields.Type().Field(i), fields.Field(i)
		switch {
		case value.CanUint():
			value.SetUint(7)
		case value.CanInt():
			value.SetInt(7)
		default:
			continue
		}
		var collector metrics.Collector
		collector.Add(stats)
		var moved []string
		for name, v := range scrape(t, &collector) {
			if v != 0 && name != "tickdelta_connections" {
				moved = append(moved, name)
			}
		}
		if len(moved) != 1 {
			t.Errorf("%s moves %v", field.Name, moved)
		}
		value.SetZero()
	}
}

func ExampleCollector() {
	var collector metrics.Collector
	prometheus.NewRegistry().MustRegister(&collector)

	// For each connection:
	end, _ := deltamw.NewEndpoint(deltamw.Config{})
	remove := collector.Add(end)
	_ = end.Publish(1, 1, []byte("state"))
	remove()

	fmt.Println(collector.Total().PublishedBytes)
	// Output: 5
}

func TestAMetersFiguresAreExported(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{Link: traffic.UDP, Type: func(m deltamw.Message) string { return string(m.Bytes) }})
	tap := (*metering.Meter)(meter).Open()
	tap.Packet(metering.Sent, transport.Unreliable, 12)
	tap.Plain(metering.Sent, transport.Unreliable, 72)
	tap.Message(metering.Received, deltamw.Message{Stream: 7, Bytes: []byte("a\"\xff")}, 1.5)
	values := scrape(t, &metrics.Collector{Meter: meter})
	for name, want := range map[string]float64{
		"tickdelta_wire_datagrams_total{sent}":           1,
		"tickdelta_wire_ip_bytes_total{sent}":            40,
		"tickdelta_plain_ip_bytes_total{sent}":           100,
		"tickdelta_stream_bytes_total{received}{7}":      3,
		`tickdelta_type_wire_bytes_total{received}{a"?}`: 1.5,
	} {
		if values[name] != want {
			t.Errorf("%s is %v, want %v", name, values[name], want)
		}
	}
}
