package pbfields_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

// BenchmarkMapOrder shows what Go's random order of map entries costs, on a map of 100 units of which every tenth moves.
func BenchmarkMapOrder(b *testing.B) {
	md := source(b, `syntax = "proto3"; message World { map<uint32, Unit> units = 1; } message Unit { float x = 1; float y = 2; uint32 health = 3; }`)
	for _, deterministic := range []bool{false, true} {
		b.Run(fmt.Sprint("deterministic=", deterministic), func(b *testing.B) {
			var snapshots [][]byte
			for tick := range 200 {
				m := dynamicpb.NewMessage(md)
				testkit.Must(0, prototext.Unmarshal(unitsAt(tick), m))
				snapshots = append(snapshots, testkit.Must(proto.MarshalOptions{Deterministic: deterministic}.Marshal(m)))
			}
			var report plugintest.Report
			for b.Loop() {
				report = plugintest.Run(b, testkit.Must(pbfields.New(md)), snapshots)
			}
			b.ReportMetric(report.LearnedBytes, "B/learned")
			b.ReportMetric(report.Bytes, "B/plugin")
		})
	}
}

func unitsAt(tick int) []byte {
	var text strings.Builder
	for id := range 100 {
		x := 7.3 * float32(id)
		if id%10 == 0 {
			x += 0.37 * float32(tick)
		}
		fmt.Fprintf(&text, "units {key: %d value {x: %v y: %v health: 100}}", id, x, 3.1*float32(id))
	}
	return []byte(text.String())
}
