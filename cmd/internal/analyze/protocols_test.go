package analyze_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// wantStates checks that the server's first kind is exactly its messages.
func wantStates(t *testing.T, a *analyze.Analysis, lines []line) {
	t.Helper()
	want := slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.up })
	var got [][]byte
	_, err := a.Export(t.Context(), 1, func(f trace.Frame) error {
		got = append(got, bytes.Clone(f.Data))
		return nil
	})
	if err != nil || !slices.EqualFunc(got, want, func(data []byte, l line) bool { return bytes.Equal(data, l.data) }) {
		t.Errorf("kind 1 has %d messages, which are not the %d states; %v\n%s", len(got), len(want), err, text(t, a))
	}
}

// shaken repeats some packets, and swaps others with the next.
func shaken(packets []capture.Packet) (out []capture.Packet) {
	for i, p := range packets {
		out = append(out, p)
		if i%7 == 6 {
			out = append(out, p)
		} else if n := len(out); i%11 == 10 {
			out[n-2].Time = p.Time
			out[n-2], out[n-1] = p, out[n-2]
		}
	}
	return out
}

func TestENetWithAChecksum(t *testing.T) {
	lines := match(40)
	a := analyzePackets(t, overENet(player(1), lines, true))
	wantStates(t, a, lines)
	if !strings.HasSuffix(a.ServerCommand, "--enet-checksum") || !strings.HasSuffix(a.ClientCommand, "--enet-checksum") {
		t.Error(a.ServerCommand, a.ClientCommand)
	}
}

func TestENetFragmentsCountOnlyWhenWhole(t *testing.T) {
	const size = 100
	lines := slices.DeleteFunc(match(200), func(l line) bool { return l.up })
	var all, lacking []line
	var seq uint16
	for _, l := range lines {
		first, parts := seq+1, slices.Collect(slices.Chunk(l.data, size))
		for i, part := range parts {
			seq++
			c := wire.Command{Kind: wire.SendFragment, WantsAck: true, Seq: seq, Order: first, Data: part, Fragment: wire.Fragment{
				Count: uint32(len(parts)), Index: uint32(i), Total: uint32(len(l.data)), Offset: uint32(i * size),
			}}
			fragment := line{l.at, false, c.Append(wire.Header{Timed: true}.Append(nil))}
			all = append(all, fragment)
			if i > 0 {
				lacking = append(lacking, fragment)
			}
		}
	}
	a := analyzePackets(t, overUDP(gameServer, player(1), slices.Insert(all, 50, all[0])))
	wantStates(t, a, lines)
	if a.Game.UnreadShare > 0 {
		t.Errorf("a repeated fragment counts as unreadable:\n%s", text(t, a))
	}
	says(t, analyzePackets(t, overUDP(gameServer, player(1), lacking)), "do not make whole ENet messages", "Too little")
}

func TestCompressedENetGoesAsUDP(t *testing.T) {
	packets := overENet(player(1), match(40), false)
	for i, p := range packets {
		if p.Src == gameServer {
			packets[i].Payload = append([]byte{0x40, 0}, noise(uint64(i), 200)...)
		}
	}
	says(t, analyzePackets(t, packets), "ENet game", "the game compresses its datagrams", "use this udp://")
}

func TestANewConnectionOnTheSamePortsIsANewPlayer(t *testing.T) {
	connect := wire.Command{Kind: wire.Connect, WantsAck: true, Channel: 255, Seq: 1, Handshake: wire.Handshake{MTU: 1400, Window: 4096, Channels: 2}}
	hello := datagram(0, player(1), gameServer, connect.Append(wire.Header{Peer: wire.NoPeer, Timed: true}.Append(nil)))
	lines := match(40)
	for _, once := range [][]capture.Packet{
		append([]capture.Packet{hello, hello}, overENet(player(1), lines, false)...),
		overTCP(gameServer, player(1), lines, 1460),
	} {
		again := slices.Clone(once)
		for i := range again {
			again[i].Time += 41 * tick
		}
		if a := analyzePackets(t, once, again); a.Game.Players != 2 || a.Down.Total.Messages+a.Up.Total.Messages != int64(2*len(lines)) {
			t.Error(text(t, a))
		}
	}
}

func TestTCPIsPutBackInOrderAndCutByItsLengthPrefix(t *testing.T) {
	lines := prefixed(match(60))
	a := analyzePackets(t, shaken(overTCP(gameServer, player(1), lines, 100)))
	wantStates(t, a, lines)
	says(t, a, "--length-width 4 --length-order little --length-adjust=-4", "were inferred")

	// Two messages in one write are still two.
	var paired []line
	for pair := range slices.Chunk(slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.up }), 2) {
		paired = append(paired, line{pair[0].at, false, slices.Concat(pair[0].data, pair[1].data)})
	}
	wantStates(t, analyzePackets(t, overTCP(gameServer, player(1), paired, 1460)), lines)
}

func TestARuleLooksPastTheLengthPrefix(t *testing.T) {
	// The length is the same in every message here, and would not be in a match with other players.
	lines := prefixed(edit(match(60), func(_ int, l *line) { l.data = l.data[:min(len(l.data), 200)] }))
	if a := analyzePackets(t, overTCP(gameServer, player(1), lines, 1460)); offered(a) != "prefix=0701,offset=4" {
		t.Errorf("offered %q", offered(a))
	}
}

func TestPlainTCPHasNoRule(t *testing.T) {
	lines := match(60)
	a := analyzePackets(t, shaken(overTCP(gameServer, player(1), lines, 100)))
	wantStates(t, a, lines)
	says(t, a, "No length prefix was found")
	if offered(a) != "" || strings.Contains(a.ServerCommand, "--length") {
		t.Error(text(t, a))
	}
}

func TestTCPGoesOnAfterAHoleInTheCapture(t *testing.T) {
	packets := overTCP(gameServer, player(1), prefixed(match(200)), 100)
	// It starts within a message, and lacks a segment of another.
	a := analyzePackets(t, slices.Delete(packets, 100, 101)[4:])
	if state := a.Down.Rows[0]; state.Messages < 197 || a.Down.Total.Messages > 202 || !strings.Contains(a.ServerCommand, "--length-width 4") {
		t.Error(text(t, a))
	}
}

// overKCP runs kcp-go's state machine at both ends, on virtual time.
func overKCP(t *testing.T, lines []line, mtu int, prefix []byte) (packets []capture.Packet) {
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		var ends [2]*kcpgo.KCP
		var sent []line
		for i := range ends {
			ends[i] = kcpgo.NewKCP(7, func(b []byte, size int) {
				sent = append(sent, line{time.Since(start), i == 1, slices.Concat(prefix, b[:size])})
			})
			ends[i].NoDelay(1, 10, 2, 1)
			ends[i].SetMtu(mtu)
		}
		side := map[bool]int{false: 0, true: 1}
		for delivered, end := 0, lines[len(lines)-1].at+tick; time.Since(start) < end; time.Sleep(10 * time.Millisecond) {
			for ; len(lines) > 0 && lines[0].at <= time.Since(start); lines = lines[1:] {
				ends[side[lines[0].up]].Send(lines[0].data)
			}
			for _, k := range ends {
				for k.Update(); k.PeekSize() > 0; {
					k.Recv(make([]byte, k.PeekSize()))
				}
			}
			for ; delivered < len(sent); delivered++ {
				ends[side[!sent[delivered].up]].Input(sent[delivered].data[len(prefix):], kcpgo.IKCP_PACKET_REGULAR, false)
			}
		}
		packets = overUDP(gameServer, player(1), sent)
	})
	return packets
}

func TestKCP(t *testing.T) {
	lines := match(60)
	a := analyzePackets(t, shaken(overKCP(t, lines, 1400, nil)))
	wantStates(t, a, lines)
	says(t, a, "KCP game", "--game kcp://", "--snapshots prefix=0701")

	says(t, analyzePackets(t, overKCP(t, lines, 200, nil)), "KCP game", "span several segments", "--game udp://")
	kcp2k := binary.LittleEndian.AppendUint32([]byte{1}, 0xc00c1e)
	says(t, analyzePackets(t, overKCP(t, lines, 1195, kcp2k)), "kcp2k game", "--game udp://")
}

func TestAGreetingIsSkippedAndALateMisfitRulesTheFramingOut(t *testing.T) {
	lines := prefixed(match(60))
	for name, greeted := range map[string][]line{
		"a write of its own":     slices.Insert(slices.Clone(lines), 0, line{0, true, []byte("HELLO\r\n")}, line{0, false, []byte("GAME0221\x01")}),
		"with the first message": slices.Concat(lines[:1], []line{{0, false, append([]byte("GAME0221\x01"), lines[1].data...)}}, lines[2:]),
	} {
		if a := analyzePackets(t, overTCP(gameServer, player(1), greeted, 1460)); !strings.HasSuffix(a.ServerCommand, "--length-adjust=-4 --length-skip 9") {
			t.Errorf("%s: %s", name, a.ServerCommand)
		}
	}
	for _, stray := range []string{"a file follows", "\xff\xff\x00\x00"} {
		late := slices.Insert(slices.Clone(lines), 50, line{lines[50].at, false, []byte(stray)})
		if a := analyzePackets(t, overTCP(gameServer, player(1), late, 1460)); a.ServerCommand == "" || strings.Contains(a.ServerCommand, "--length") {
			t.Errorf("%q: %s", stray, a.ServerCommand)
		}
	}
}

func TestTheMTUOfAKCPGameIsPrinted(t *testing.T) {
	// A kcp-go session cuts each write into segments, which are messages of their own.
	cutAt := func(mtu int) (lines []line) {
		for _, l := range match(60) {
			if !l.up {
				l.data = slices.Concat(l.data, noise(1, 2000))
			}
			for piece := range slices.Chunk(l.data, mtu-kcpgo.IKCP_OVERHEAD) {
				lines = append(lines, line{l.at, l.up, piece})
			}
		}
		return lines
	}
	for mtu, want := range map[int]string{1400: ":7777", 1200: "--kcp-mtu 1200", 1470: "--kcp-mtu 1470"} {
		if a := analyzePackets(t, overKCP(t, cutAt(mtu), mtu, nil)); !strings.HasSuffix(a.ServerCommand, want) {
			t.Errorf("MTU %d: %s", mtu, a.ServerCommand)
		}
	}
	// The bridge's own kcp-go cannot make datagrams of 1,500 bytes.
	packets := overKCP(t, cutAt(1472), 1472, nil)
	for i, p := range packets {
		if len(p.Payload) == 1472 {
			packets[i].Payload = slices.Concat(p.Payload, make([]byte, 28))
			binary.LittleEndian.PutUint32(packets[i].Payload[20:], 1500-kcpgo.IKCP_OVERHEAD)
		}
	}
	says(t, analyzePackets(t, packets), "no datagram of over 1472 bytes", "--game udp://")
}
