package main

import (
	"math"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

// BenchmarkConvert is what the plugin does for one snapshot at a sender: a split and a join.
func BenchmarkConvert(b *testing.B) {
	for _, name := range []string{"protobuf-q3-tdm", "protobuf-ddnet-crowd"} {
		b.Run(name, func(b *testing.B) {
			snapshots := plugintest.Load(b, testenv.Data(b, "traces", name+".trace.zst"))
			message := testkit.Must(loadMessage(testenv.Data(b, "traces", name+".proto"), "World", nil))
			converter := testkit.Must(convert.New(testkit.Must(pbfields.New(message))))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				result := converter.Convert([]convert.Item{{Input: snapshots[i%len(snapshots)]}}, math.MaxInt32)[0]
				if result.Declined != "" {
					b.Fatal(result.Declined)
				}
			}
		})
	}
}
