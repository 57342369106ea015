package analyze_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/report"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

const (
	tick     = 50 * time.Millisecond
	usualRTT = 60 * time.Millisecond
	learned  = "learned"
)

type form = capturetest.Form

var gameServer = netip.MustParseAddrPort("192.0.2.1:7777")

func player(n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}), uint16(40000+n%20000))
}

func noise(seed uint64, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

// line is one message of a made-up match.
type line struct {
	at   time.Duration
	up   bool
	data []byte
}

// match has a state on every tick, which starts with 0701, and an input on every other.
func match(ticks int) (lines []line) {
	world := demoworld.New(1, 8)
	for i := range ticks {
		world.Step()
		at := time.Duration(i) * tick
		if i%2 == 0 {
			lines = append(lines, line{at, true, binary.BigEndian.AppendUint32([]byte("\x09\x02 keys held"), uint32(i))})
		}
		lines = append(lines, line{at + 10*time.Millisecond, false, world.AppendBytes([]byte{7, 1})})
	}
	return lines
}

func edit(lines []line, change func(i int, l *line)) []line {
	lines = slices.Clone(lines)
	for i := range lines {
		change(i, &lines[i])
	}
	return lines
}

func datagram(at time.Duration, src, dst netip.AddrPort, payload []byte) capture.Packet {
	return capture.Packet{Time: at, Transport: capture.UDP, Src: src, Dst: dst, Payload: payload}
}

func overUDP(server, client netip.AddrPort, lines []line) (packets []capture.Packet) {
	for _, l := range lines {
		p := datagram(l.at, server, client, l.data)
		if l.up {
			p.Src = client
			p.Dst = server
		}
		packets = append(packets, p)
	}
	return packets
}

// overENet sends the server's messages unreliably on channel 1, and the player's reliably on channel 0.
func overENet(client netip.AddrPort, lines []line, checksum bool) []capture.Packet {
	var order [2]uint16
	return overUDP(gameServer, client, edit(lines, func(_ int, l *line) {
		c := wire.Command{Kind: wire.SendUnreliable, Channel: 1, Data: l.data}
		if l.up {
			order[1]++
			c = wire.Command{Kind: wire.SendReliable, WantsAck: true, Seq: order[1], Data: l.data}
		} else {
			order[0]++
			c.Order = order[0]
		}
		l.data = c.Append(wire.Header{Timed: true, Checksummed: checksum}.Append(nil))
		if checksum {
			wire.Seal(l.data, 42)
		}
	}))
}

// overTCP writes each message at once, in segments of at most mss bytes.
func overTCP(server, client netip.AddrPort, lines []line, mss int) []capture.Packet {
	ends, seq := [2]netip.AddrPort{server, client}, [2]uint32{1<<32 - 5000, 1000}
	packets := []capture.Packet{
		{Transport: capture.TCP, Src: client, Dst: server, Seq: seq[1] - 1, Flags: capture.SYN},
		{Transport: capture.TCP, Src: server, Dst: client, Seq: seq[0] - 1, Flags: capture.SYN | capture.ACK},
	}
	for _, l := range lines {
		from := 0
		if l.up {
			from = 1
		}
		for data := range slices.Chunk(l.data, mss) {
			packets = append(packets, capture.Packet{Time: l.at, Transport: capture.TCP, Src: ends[from], Dst: ends[1-from], Seq: seq[from], Flags: capture.ACK, Payload: data})
			seq[from] += uint32(len(data))
		}
		packets[len(packets)-1].Flags |= capture.PSH
	}
	return packets
}

// prefixed puts a little-endian length, which counts itself, before each message.
func prefixed(lines []line) []line {
	return edit(lines, func(_ int, l *line) {
		l.data = append(binary.LittleEndian.AppendUint32(nil, uint32(4+len(l.data))), l.data...)
	})
}

func merged(flows ...[]capture.Packet) []capture.Packet {
	packets := slices.Concat(flows...)
	slices.SortStableFunc(packets, func(a, b capture.Packet) int { return cmp.Compare(a.Time, b.Time) })
	return packets
}

func section(file []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))
}

func analyzeFile(t *testing.T, file []byte, options analyze.Options) *analyze.Analysis {
	t.Helper()
	a, err := analyze.Run(t.Context(), section(file), options)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func analyzePackets(t *testing.T, flows ...[]capture.Packet) *analyze.Analysis {
	t.Helper()
	return analyzeFile(t, form{}.Save(merged(flows...)), analyze.Options{RTT: usualRTT})
}

func text(t *testing.T, a *analyze.Analysis) string {
	t.Helper()
	var out strings.Builder
	if err := report.WriteText(&out, "capture", &a.Result); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// says checks for phrases in the report, wherever its lines break.
func says(t *testing.T, a *analyze.Analysis, phrases ...string) {
	t.Helper()
	all := text(t, a)
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(all), " "), phrase) {
			t.Errorf("no %q in\n%s", phrase, all)
		}
	}
}

func offered(a *analyze.Analysis) string {
	var rules []string
	for _, o := range a.Offers {
		rules = append(rules, o.Rule)
	}
	return strings.Join(rules, " ")
}

func causes(a *analyze.Analysis) string {
	var all []string
	for _, n := range a.Notes {
		all = append(all, string(n.Cause))
	}
	return strings.Join(all, " ")
}
