package compare

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// tolled is a socket that adds up IP bytes. It leaves out a datagram that begins
// with a repeated segment, which on loopback only a busy machine causes.
type tolled struct {
	net.PacketConn
	total  *atomic.Uint64
	unsent atomic.Uint32
}

func (s *tolled) WriteTo(datagram []byte, to net.Addr) (int, error) {
	const command, number, length, header, push = 4, 12, 20, 24, 81
	repeat := datagram[command] == push && binary.LittleEndian.Uint32(datagram[number:]) < s.unsent.Load()
	for segment := datagram; len(segment) >= header; segment = segment[header+binary.LittleEndian.Uint32(segment[length:]):] {
		if segment[command] == push {
			s.unsent.Store(max(s.unsent.Load(), 1+binary.LittleEndian.Uint32(segment[number:])))
		}
	}
	if !repeat {
		s.total.Add(28 + uint64(len(datagram)))
	}
	return s.PacketConn.WriteTo(datagram, to)
}

// onKCP plays a script in real time between two sessions, which wrap may change. It returns the IP bytes.
func onKCP(b *testing.B, s *script, wrap func(server, client net.Conn) (io.Writer, io.Reader)) float64 {
	var total atomic.Uint64
	var sockets [2]net.PacketConn
	var sessions [2]net.Conn
	for i := range sockets {
		sockets[i] = testkit.Own(b, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	}
	for i := range sessions {
		session := testkit.Must(kcp.NewConn3(7, sockets[1-i].LocalAddr(), nil, 0, 0, &tolled{PacketConn: sockets[i], total: &total}))
		session.SetNoDelay(1, 10, 2, 1)
		session.SetWindowSize(256, 256)
		sessions[i] = testkit.Own(b, session)
	}
	to, from := wrap(sessions[0], sessions[1])
	start := time.Now().Add(lead)
	for _, t := range s.ticks {
		time.Sleep(time.Until(start.Add(t.at)))
		write := s.writes(t)[0]
		testkit.Must(to.Write(write))
		testkit.Must(io.ReadFull(from, write))
	}
	time.Sleep(50 * time.Millisecond)
	return float64(total.Load())
}

// deflated sends each write through a deflate stream, as one write.
type deflated struct {
	filter
	wire *bytes.Buffer
	conn net.Conn
}

func (d deflated) Write(p []byte) (int, error) {
	if err := d.pack(d.wire, p); err != nil {
		return 0, err
	}
	_, err := d.wire.WriteTo(d.conn)
	return len(p), err
}

// BenchmarkWire holds the estimates against real kcp-go. Each trace takes 25 s, so run it with -benchtime 1x.
func BenchmarkWire(b *testing.B) {
	for _, name := range messageTraces {
		b.Run(name, func(b *testing.B) {
			recording, options := recorded(b, name)
			s := newScript(recording, options)
			for b.Loop() {
				meter := traffic.NewMeter(traffic.Config{})
				var plain, deflate, ours float64
				var running sync.WaitGroup
				running.Go(func() {
					plain = onKCP(b, s, func(server, client net.Conn) (io.Writer, io.Reader) { return server, client })
				})
				running.Go(func() {
					deflate = onKCP(b, s, func(server, client net.Conn) (io.Writer, io.Reader) {
						wire := new(bytes.Buffer)
						return deflated{testkit.Must(deflateFilter(s, wire)), wire, server}, flate.NewReader(client)
					})
				})
				running.Go(func() {
					ours = onKCP(b, s, func(server, client net.Conn) (io.Writer, io.Reader) {
						return testkit.Own(b, netconn.Server(server, netconn.Config{Meter: meter})), testkit.Own(b, netconn.Client(client, netconn.Config{}))
					})
				})
				running.Wait()
				report := meter.Report()
				b.ReportMetric(deflate/plain, "deflate/plain")
				b.ReportMetric(ours/plain, "netconn/plain")
				b.ReportMetric(float64(compared(b, recording, options).outcome(b, "netconn").Bytes)/ours, "compare/real")
				b.ReportMetric(float64(report.Sent.Wire.Bytes+report.Received.Wire.Bytes)/ours, "meter/real")
			}
		})
	}
}
