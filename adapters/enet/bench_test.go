package enet_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// BenchmarkReliableThroughput moves the same packets over loopback between two
// adapters and between two libenets, in turns, and reports both and their ratio.
// Each sender keeps about 128 KiB queued or in flight.
func BenchmarkReliableThroughput(b *testing.B) {
	program := buildLibenetPeer(b)
	for _, c := range []struct{ size, count int }{{100, 100_000}, {1200, 20_000}, {64 << 10, 400}} {
		b.Run(fmt.Sprintf("%dB", c.size), func(b *testing.B) {
			var ours, theirs time.Duration
			b.ResetTimer()
			for range b.N {
				ours += timeAdapter(b, c.size, c.count)
				theirs += timeLibenet(b, program, c.size, c.count)
			}
			megabytes := float64(b.N) * float64(c.size*c.count) / 1e6
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(megabytes/ours.Seconds(), "adapter-MB/s")
			b.ReportMetric(megabytes/theirs.Seconds(), "libenet-MB/s")
			b.ReportMetric(theirs.Seconds()/ours.Seconds(), "ratio")
		})
	}
}

func timeAdapter(b *testing.B, size, count int) time.Duration {
	l, ctx := listen(b, enet.Config{}), patient(b)
	defer l.Close()
	source := dial(b, l.Addr(), enet.Config{})
	sink := accept(b, l)
	start, sent := time.Now(), make(chan error, 1)
	go func() {
		var err error
		for i, data := 0, payload(0, size); i < count && err == nil; i++ {
			err = send(ctx, source, enet.Packet{Data: data})
		}
		sent <- errors.Join(err, source.DisconnectLater(ctx, 0))
	}()
	var p enet.Packet
	var err error
	total := 0
	for err == nil {
		p, err = sink.ReceivePacket(ctx, p.Data[:0])
		total += len(p.Data)
	}
	elapsed := time.Since(start)
	testkit.NoError(b, <-sent)
	if !errors.Is(err, transport.ErrClosed) || total != size*count {
		b.Fatalf("%d of %d bytes, then %v", total, size*count, err)
	}
	return elapsed
}

func timeLibenet(b *testing.B, program string, size, count int) time.Duration {
	sink := startLibenet(b, program, "server", 0, "sink")
	var port int
	sink.scan("port %d", &port)
	startLibenet(b, program, "client", port, fmt.Sprintf("stream %d of %d then later 0", count, size))
	var data, channels int
	sink.scan("connect %d channels %d", &data, &channels)
	start := time.Now()
	sink.scan(fmt.Sprintf("disconnect 0 packets %d bytes %d", count, count*size))
	return time.Since(start)
}
