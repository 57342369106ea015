//go:build unix

package kcp_test

import (
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// BenchmarkRoundTrip echoes 200 bytes over kcp2k on loopback.
func BenchmarkRoundTrip(b *testing.B) {
	for _, lane := range []transport.Lane{transport.Reliable, transport.Unreliable} {
		b.Run(lane.String(), func(b *testing.B) {
			l := listen(b, kcp.Config{})
			client, server := connect(b, l, l.Addr())
			ctx := testkit.Context(b)
			go func() {
				for msg, _, err := server.Receive(ctx, nil); err == nil; msg, _, err = server.Receive(ctx, msg[:0]) {
					_ = server.Send(lane, msg)
				}
			}()
			msg := make([]byte, 200)
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				err := client.Send(lane, msg)
				if err == nil {
					msg, _, err = client.Receive(ctx, msg[:0])
				}
				if err != nil {
					b.Fatal(err)
				}
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
		})
	}
}

// BenchmarkIdle holds both ends of 200 kcp2k connections for a second at a time.
func BenchmarkIdle(b *testing.B) {
	const connections = 200
	usage := func() (heap uint64, cpu time.Duration) {
		var mem runtime.MemStats
		var r syscall.Rusage
		runtime.GC()
		runtime.ReadMemStats(&mem)
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r)
		return mem.HeapAlloc, time.Duration(r.Utime.Nano() + r.Stime.Nano())
	}
	l := listen(b, kcp.Config{})
	empty, _ := usage()
	for range connections {
		connect(b, l, l.Addr())
	}
	full, before := usage()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	_, after := usage()
	b.ReportMetric(float64(full-empty)/(2*connections), "heap-B/end")
	b.ReportMetric(100*float64(after-before)/float64(b.Elapsed()), "%core")
}
