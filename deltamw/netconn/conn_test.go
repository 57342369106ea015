package netconn_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

func position(tick int) []byte {
	return fmt.Appendf(nil, `{"type":"move","player":"alice","health":100,"x":%d,"y":%d}`, 1000+tick, 2000)
}

func TestBothDirectionsAreCompressed(t *testing.T) {
	serverSide, clientSide := sockets(t)
	server, client := upgrade(t, serverSide, clientSide, netconn.Config{})
	var raw int64
	for tick := range 200 {
		message := position(tick)
		raw += int64(len(message))
		write(t, server, message)
		expect(t, client, message)
		write(t, client, message)
		expect(t, server, message)
	}
	for _, side := range []*counted{serverSide, clientSide} {
		if side.bytes.Load() > raw/4 || side.writes.Load() > 202 {
			t.Errorf("%d bytes took %d, in %d writes", raw, side.bytes.Load(), side.writes.Load())
		}
	}
}

func TestEachWriteIsOneRead(t *testing.T) {
	server, client := pair(t)
	sizes := []int{1, 5, 1376, 2, 64 << 10, 3, 40000, 40000}
	for _, size := range sizes[:4] {
		write(t, server, testkit.Pattern(size))
	}
	var writer waitgroup.Group
	defer writer.Wait()
	writer.Go(func() {
		for _, size := range sizes[4:] {
			_, _ = server.Write(testkit.Pattern(size))
		}
	})
	buffer := make([]byte, 128<<10)
	for _, size := range sizes {
		n, err := client.Read(buffer)
		if err != nil || !bytes.Equal(buffer[:n], testkit.Pattern(size)) {
			t.Fatalf("read %d bytes, %v; want the %d of one write", n, err, size)
		}
	}
}

// gated holds each write until it is let through.
type gated struct {
	net.Conn
	entered, proceed chan struct{}
}

func (c gated) Write(p []byte) (int, error) {
	c.entered <- struct{}{}
	<-c.proceed
	return c.Conn.Write(p)
}

func TestWritesThatWaitTogetherLeaveTogether(t *testing.T) {
	serverSide, clientSide := sockets(t)
	gate := gated{clientSide, make(chan struct{}, 100), make(chan struct{})}
	server := own(t, netconn.Server(serverSide, netconn.Config{}))
	client := own(t, netconn.Client(gate, netconn.Config{}))
	<-gate.entered
	for tick := range 50 {
		write(t, client, position(tick))
	}
	close(gate.proceed)
	for tick := range 50 {
		expect(t, server, position(tick))
	}
	if writes := clientSide.writes.Load(); writes != 2 {
		t.Errorf("a hello and 50 messages took %d writes", writes)
	}
}

func TestConcurrentWritesStayWhole(t *testing.T) {
	server, client := pair(t)
	const writers, size = 4, 150 << 10
	var all waitgroup.Group
	defer all.Wait()
	for writer := range byte(writers) {
		all.Go(func() { _, _ = server.Write(bytes.Repeat([]byte{writer}, size)) })
	}
	for range writers {
		got := make([]byte, size)
		testkit.Must(io.ReadFull(client, got))
		if bytes.Count(got, got[:1]) != size {
			t.Fatal("two writes are mixed")
		}
	}
}

func TestHalfCloseFollowsTheBytesAndLeavesTheOtherDirection(t *testing.T) {
	server, client := pair(t)
	write(t, client, "request")
	testkit.NoError(t, client.(interface{ CloseWrite() error }).CloseWrite())
	if got, err := io.ReadAll(server); string(got) != "request" || err != nil {
		t.Fatalf("read %q, %v", got, err)
	}
	_, err := client.Write([]byte("more"))
	testkit.WantError(t, err, net.ErrClosed)
	write(t, server, "reply")
	testkit.NoError(t, server.Close())
	if got, err := io.ReadAll(client); string(got) != "reply" || err != nil {
		t.Fatalf("read %q, %v", got, err)
	}
	testkit.WantError(t, server.Close(), net.ErrClosed)
}

func TestAPeerThatDoesNotReadHoldsTheWriterBack(t *testing.T) {
	serverSide, clientSide := net.Pipe()
	server, client := upgrade(t, serverSide, clientSide, netconn.Config{})
	all := testkit.Pattern(1 << 20)
	testkit.NoError(t, server.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	n, err := server.Write(all)
	testkit.WantError(t, err, os.ErrDeadlineExceeded)

	testkit.NoError(t, server.SetWriteDeadline(time.Time{}))
	expect(t, client, all[:n])
	write(t, server, "and on")
	expect(t, client, "and on")
}

func TestAGameCanPublishOnTheSameConnection(t *testing.T) {
	server, client := pair(t)
	from := testkit.Must(netconn.Streams(testkit.Context(t), server, deltamw.Config{}))
	to := testkit.Must(netconn.Streams(testkit.Context(t), client, deltamw.Config{}))
	state := testkit.Noise(1, 50000)
	testkit.NoError(t, from.Publish(3, 7, state))
	write(t, server, "chat")
	expect(t, client, "chat")
	if got, err := to.Receive(testkit.Context(t)); err != nil || got.Tick != 7 || !bytes.Equal(got.Bytes, state) {
		t.Fatalf("received tick %d, %v", got.Tick, err)
	}
	_, err := netconn.Streams(testkit.Context(t), server, deltamw.Config{})
	testkit.WantError(t, err, nil, "twice")
	testkit.NoError(t, server.Close())
	_, err = to.Receive(testkit.Context(t))
	testkit.WantError(t, err, deltamw.ErrPeerClosed)
}

func TestStreamsOutlastAPauseThatTheGameAllows(t *testing.T) {
	t.Parallel()
	server, client := pair(t)
	config := deltamw.Config{Limits: deltamw.Limits{Silence: 2 * time.Second}}
	from := testkit.Must(netconn.Streams(testkit.Context(t), server, config))
	to := testkit.Must(netconn.Streams(testkit.Context(t), client, config))
	testkit.NoError(t, from.Send(1, []byte("load the map")), to.Send(1, []byte("loading")))
	testkit.Must(from.Receive(testkit.Context(t)))
	testkit.Must(to.Receive(testkit.Context(t)))

	// While the client loads it reads nothing, and the map holds up all that follows.
	level := make([]byte, 200<<10)
	write(t, server, level)
	time.Sleep(config.Limits.Silence * 3 / 2)
	expect(t, client, level)

	testkit.NoError(t, from.Publish(3, 7, []byte("world")))
	if got, err := to.Receive(testkit.Context(t)); err != nil || got.Tick != 7 {
		t.Fatalf("received tick %d, %v", got.Tick, err)
	}
}

func TestAnOldClientHasNoStreams(t *testing.T) {
	serverSide, old := sockets(t)
	server := own(t, netconn.Server(serverSide, netconn.Config{}))
	write(t, old, "login")
	_, err := netconn.Streams(testkit.Context(t), server, deltamw.Config{})
	testkit.WantError(t, err, netconn.ErrPlainPeer)
	expect(t, server, "login")
}

func splitByLength(data []byte, _ bool) (advance int, message []byte, err error) {
	if len(data) < 2 {
		return 0, nil, nil
	}
	end := 2 + int(binary.LittleEndian.Uint16(data))
	switch {
	case end > 1000:
		return 0, nil, errors.New("too long")
	case end > len(data):
		return 0, nil, nil
	}
	return end, data[2:end], nil
}

func TestTheMeterSeesTheGamesMessagesHoweverTheyAreWritten(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{Type: func(m deltamw.Message) string { return string(m.Bytes[:min(4, len(m.Bytes))]) }})
	serverSide, clientSide := sockets(t)
	server, client := upgrade(t, serverSide, clientSide, netconn.Config{Meter: meter, Split: splitByLength})
	for _, piece := range []string{"\x06\x00", "move 1", "\x06\x00move 2\x07\x00chat", " hi"} {
		write(t, server, piece)
		expect(t, client, piece)
	}
	sent := netconn.Traffic(server).Sent
	if move, chat := sent.Types["move"], sent.Types["chat"]; move.Messages != 2 || move.Bytes != 12 || chat.Bytes != 7 || len(sent.Types) != 2 {
		t.Errorf("the types are %v", sent.Types)
	}
	if coded := sent.Streams["0"].WireBytes; coded <= 0 || coded > float64(serverSide.bytes.Load()) {
		t.Errorf("the messages took %v of %d bytes", coded, serverSide.bytes.Load())
	}
}

// BenchmarkTick reports how many packets a tick's separate writes take, and how long until they are read.
func BenchmarkTick(b *testing.B) {
	for _, writes := range []int{1, 2, 20} {
		b.Run(fmt.Sprint(writes, "-writes"), func(b *testing.B) {
			serverSide, clientSide := sockets(b)
			server, client := upgrade(b, serverSide, clientSide, netconn.Config{})
			var took time.Duration
			for tick := range b.N {
				time.Sleep(time.Millisecond)
				message := position(tick)
				start := time.Now()
				for range writes {
					write(b, server, message)
				}
				expect(b, client, bytes.Repeat(message, writes))
				took += time.Since(start)
			}
			b.ReportMetric(float64(serverSide.writes.Load())/float64(b.N), "packets/tick")
			b.ReportMetric(float64(took.Nanoseconds())/float64(b.N), "ns/op")
		})
	}
}
