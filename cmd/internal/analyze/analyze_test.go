package analyze_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func TestSuperTuxKartNeedsNoFlags(t *testing.T) {
	file := testkit.Must(os.ReadFile(testenv.Data(t, "games", "stk-connection.pcap")))
	a := analyzeFile(t, file, analyze.Options{RTT: usualRTT})
	if a.Game.Players != 2 || offered(a) != "channel=0,prefix=0401" || a.Offers[0].Messages != 154 || causes(a) != "" {
		t.Errorf("%+v\n%s", a.Offers, text(t, a))
	}
	says(t, a, "ENet game at 127.0.0.1:27591", "127.0.0.1:57542", "127.0.0.1:49707", "--snapshots channel=0,prefix=0401",
		"holds the whole state", "--game enet://127.0.0.1:27591", "bridge client --listen enet://")
}

func TestTheFiguresAddUp(t *testing.T) {
	lines := match(120)
	packets := merged(overENet(player(1), lines, false), overENet(player(2), lines, false))
	a := analyzePackets(t, packets)
	for up, d := range map[bool]*analyze.Direction{false: a.Down, true: a.Up} {
		var want analyze.Row
		for _, p := range packets {
			if (p.Dst == gameServer) == up {
				want.Now.Bytes += int64(28 + len(p.Payload))
			}
		}
		for _, l := range lines {
			if l.up == up {
				want.Messages += 2
				want.MessageBytes += 2 * int64(len(l.data))
			}
		}
		if d.Total.Now.Bytes != want.Now.Bytes || d.Total.Messages != want.Messages || d.Total.MessageBytes != want.MessageBytes {
			t.Errorf("up=%v: total %+v, want %+v", up, d.Total, want)
		}
		var rowsNow, rowsWith, seriesNow, seriesWith int64
		for _, row := range d.Rows {
			rowsNow += row.Now.Bytes
			rowsWith += row.With[learned].Bytes
		}
		for i := range d.Series.Now {
			seriesNow += d.Series.Now[i]
			seriesWith += d.Series.With[i]
		}
		if with := d.Total.With[learned].Bytes; rowsNow != want.Now.Bytes || seriesNow != rowsNow || rowsWith != with || seriesWith != with {
			t.Errorf("up=%v: now %d in rows and %d over time, of %d; with %d and %d, of %d", up, rowsNow, seriesNow, want.Now.Bytes, rowsWith, seriesWith, with)
		}
	}
	state := a.Down.Rows[0]
	if state.Name != "ch 1 unreliable 0701..." || state.Messages != 240 ||
		!slices.IsSorted([]int64{state.With[learned].Bytes, state.With["zstd"].Bytes, state.MessageBytes, state.With["raw"].Bytes}) {
		t.Errorf("%+v", state)
	}
}

func TestALongerRoundTripCostsMore(t *testing.T) {
	file := form{}.Save(overUDP(gameServer, player(1), match(200)))
	var costs []int64
	for _, rtt := range []time.Duration{0, 120 * time.Millisecond, 400 * time.Millisecond} {
		costs = append(costs, analyzeFile(t, file, analyze.Options{RTT: rtt}).Down.Total.With[learned].Bytes)
	}
	if costs[0] >= costs[1] || costs[1] >= costs[2] {
		t.Errorf("bytes by round trip: %v", costs)
	}
}

// background is what a player's computer sends meanwhile. Most of it is busier or bigger than the game.
func background() []capture.Packet {
	var call, download, lookups, shell []line
	for i := range 300 {
		at := time.Duration(i) * 20 * time.Millisecond
		call = append(call, line{at, i%2 == 0, append([]byte{0x80, 0x78, byte(i >> 8), byte(i)}, noise(uint64(i), 160)...)})
		download = append(download, line{at, false, bytes.Repeat([]byte("texture "), 1000)})
		lookups = append(lookups, line{at, i%2 == 0, []byte("\x12\x34\x01\x00\x00\x01\x00\x00\x07example\x03com\x00")})
		shell = append(shell, line{at, i%2 == 0, []byte("GET key")})
	}
	host := netip.MustParseAddrPort
	return merged(
		overUDP(host("203.0.113.1:50004"), host("10.0.0.1:60001"), call),
		overTCP(host("203.0.113.2:8080"), host("10.0.0.1:60002"), download, 1460),
		overUDP(host("203.0.113.3:53"), host("10.0.0.1:60003"), lookups),
		overTCP(host("203.0.113.4:6379"), host("10.0.0.1:60004"), shell, 1460))
}

func TestTheGameIsFoundAmongOtherTraffic(t *testing.T) {
	testenv.NothingToRace(t)
	lines := match(120)
	other := background()
	for protocol, game := range map[string][]capture.Packet{
		"UDP":  overUDP(gameServer, player(1), lines),
		"ENet": overENet(player(1), lines, false),
		"TCP":  overTCP(gameServer, player(1), lines, 1460),
	} {
		alone := analyzePackets(t, game)
		a := analyzePackets(t, game, other)
		if a.Game.Protocol != protocol || a.Game.Server != gameServer.String() || len(a.Others) != 3 ||
			a.Down.Total.Now != alone.Down.Total.Now || a.Down.Total.With[learned] != alone.Down.Total.With[learned] {
			t.Errorf("%s:\n%s", protocol, text(t, a))
		}
	}
}

func TestQueriesStayAsTheyAreAndDisturbNothing(t *testing.T) {
	game := overUDP(gameServer, player(1), match(200))
	var queries []capture.Packet
	for i := range 200 {
		at := time.Duration(i) * tick
		queries = append(queries, overUDP(gameServer, player(100+i), []line{{at, true, []byte("status?")}, {at, false, noise(1, 72)}})...)
	}
	alone := analyzePackets(t, game)
	a := analyzePackets(t, queries, game)
	const answers = 200 * (28 + 72)
	if a.Game.Players != 1 || causes(a) != "" || a.Down.Total.Now.Bytes != alone.Down.Total.Now.Bytes+answers ||
		a.Down.Total.With[learned].Bytes != alone.Down.Total.With[learned].Bytes+answers {
		t.Errorf("%s\nalone:\n%s", text(t, a), text(t, alone))
	}
	says(t, analyzePackets(t, queries, overENet(player(1), match(100), false)), "ENet game")
}

func TestASlowTraceIsNoQuery(t *testing.T) {
	const frames = 6
	var file bytes.Buffer
	out := trace.NewWriter(&file, false)
	for i := range frames {
		testkit.Must(0, out.Add(trace.Frame{Time: time.Duration(i) * 5 * time.Second, Data: noise(1, 500)}))
	}
	testkit.Must(0, out.Close())
	if a := analyzeFile(t, file.Bytes(), analyze.Options{RTT: usualRTT}); a.Game.Players != 1 || a.Down.Total.Messages != frames {
		t.Error(text(t, a))
	}
}

func TestWhatTheBridgeWouldDropIsNotASaving(t *testing.T) {
	const burst = 40
	lines := []line{{0, true, []byte("hello")}}
	for i := range 5 * burst {
		lines = append(lines, line{time.Duration(1+i/burst) * 4 * tick, false, noise(uint64(i), 9000)})
	}
	a := analyzeFile(t, form{}.Save(overUDP(gameServer, player(1), lines)), analyze.Options{Port: gameServer.Port(), RTT: usualRTT})
	says(t, a, "The bridge would drop")
	if a.Down.Total.With[learned].Bytes < a.Down.Total.Now.Bytes {
		t.Errorf("random bytes shrink:\n%s", text(t, a))
	}
}

func TestBothTransportsOfAPortAreCovered(t *testing.T) {
	datagrams, stream := overENet(player(1), match(60), false), overTCP(gameServer, player(1), match(20), 1460)
	a := analyzePackets(t, datagrams, stream)
	says(t, a, "ENet and TCP game", "1 player", "Port 7777 also has TCP traffic",
		"--game enet://192.0.2.1:7777,tcp://192.0.2.1:7777", "--listen enet://"+a.Game.Local+",tcp://"+a.Game.Local)
	var now, with int64
	for _, transport := range []capture.Transport{capture.UDP, capture.TCP} {
		one := analyzeFile(t, form{}.Save(merged(datagrams, stream)), analyze.Options{RTT: usualRTT, Transport: transport})
		now += one.Down.Total.Now.Bytes
		with += one.Down.Total.With[learned].Bytes
	}
	if total := a.Down.Total; total.Now.Bytes != now || total.With[learned].Bytes != with {
		t.Errorf("each alone makes %d and %d, and both %+v", now, with, total)
	}
	if frames, err := a.Export(t.Context(), 3, func(trace.Frame) error { return nil }); frames != 20 || err != nil {
		t.Errorf("the first kind of TCP has %d messages: %v", frames, err)
	}
}

func TestTheServerIsFoundFromAPlayersMachineOrNamed(t *testing.T) {
	home, server := netip.MustParseAddrPort("192.168.1.10:45693"), netip.MustParseAddrPort("203.0.113.7:53385")
	file := form{}.Save(overUDP(server, home, edit(match(60), func(_ int, l *line) {
		if l.up {
			l.data = make([]byte, 1000)
		}
	})))
	says(t, analyzeFile(t, file, analyze.Options{}), "game at "+server.String(), "name it with --server")
	if a := analyzeFile(t, file, analyze.Options{Host: home.Addr()}); a.Game.Server != home.String() || a.Has(analyze.CauseDoubtful) {
		t.Error(text(t, a))
	}
}

func TestCapturesThatMislead(t *testing.T) {
	testenv.NothingToRace(t)
	for name, phrases := range map[string][]string{
		"player-side": {"game at 203.0.113.7:53385"},
		"greeting":    {"--length-width 2 --length-adjust=2 --length-skip 9"},
		"tcp-and-udp": {"UDP and TCP game"},
	} {
		file := testkit.Must(os.ReadFile(testenv.Data(t, "games", name+".pcap.gz")))
		says(t, analyzeFile(t, file, analyze.Options{RTT: usualRTT}), phrases...)
	}
}

func TestAServerThatBreaksAnEarlySilenceIsNotTakenForAQuery(t *testing.T) {
	lobby := []line{{0, true, []byte("join")}, {tick, false, []byte("wait")}}
	for first, needed := range map[int]bool{0: false, 1: true} {
		late := edit(match(60)[first:], func(_ int, l *line) { l.at += 2500 * time.Millisecond })
		a := analyzePackets(t, overUDP(gameServer, player(1), slices.Concat(lobby, late)))
		if a.ServerCommand == "" || strings.HasSuffix(a.ServerCommand, "--query-timeout 0s") != needed {
			t.Errorf("the server speaks first: %v; %s", needed, a.ServerCommand)
		}
	}
}

func TestOnlyAModeThatSavesGetsCommands(t *testing.T) {
	testenv.NothingToRace(t)
	lines := match(120)
	random := edit(lines, func(i int, l *line) { l.data = noise(uint64(i), 40) })
	for chosen, lines := range map[string][]line{"udp://": lines, analyze.ModeDirect: random} {
		a := analyzePackets(t, overUDP(gameServer, player(1), lines))
		for _, mode := range a.Modes {
			if mode.Chosen != (mode.Name == chosen) {
				t.Errorf("want %s: %+v", chosen, a.Modes)
			}
		}
		if printed := strings.Contains(text(t, a), "bridge server"); len(a.Modes) != 2 || printed != (chosen != analyze.ModeDirect) {
			t.Error(text(t, a))
		}
	}
	if a := analyzePackets(t, overENet(player(1), lines, false)); len(a.Modes) != 3 || a.Modes[1].Name != "enet://" || a.Modes[2].Name != "udp://" {
		t.Errorf("%+v", a.Modes)
	}
}

func TestAListOfChangesGetsNoRule(t *testing.T) {
	testenv.NothingToRace(t)
	var recorded []line
	file := testkit.Must(os.ReadFile(testenv.Data(t, "traces", "dirty-ddnet-crowd.trace.zst")))
	packets, _ := capturetest.Read(t, file)
	for _, p := range packets[:200] {
		recorded = append(recorded, line{p.Time, false, p.Payload})
	}
	// The same number of entities changes in each tick, but never the same ones.
	rotating := edit(recorded, func(i int, l *line) {
		l.data = []byte{7, 1}
		for id := range 40 {
			if (id+i)%4 != 0 {
				l.data = append(l.data, slices.Concat(noise(uint64(id), 8), noise(uint64(100*i+id), 4))...)
			}
		}
	})
	for name, flow := range map[string][]capture.Packet{
		"from the join":      overUDP(gameServer, player(1), recorded),
		"from mid-match":     overUDP(gameServer, player(1), recorded[50:]),
		"on ENet":            overENet(player(1), recorded[50:], false),
		"of a constant size": overUDP(gameServer, player(1), rotating),
	} {
		if a := analyzePackets(t, flow); offered(a) != "" {
			t.Errorf("%s: offered %s", name, offered(a))
		}
	}
}

func TestPortOverridesTheSearch(t *testing.T) {
	file := form{}.Save(merged(overENet(player(1), match(40), false), background()))
	says(t, analyzeFile(t, file, analyze.Options{Port: 6379}), "TCP game at 203.0.113.4:6379", "ENet on port 7777")
	says(t, analyzeFile(t, file, analyze.Options{Port: 9}), "No packet is to or from port 9", "ENet on port 7777")
	says(t, analyzeFile(t, file, analyze.Options{Port: player(1).Port()}), "Port 40001 seems to be a player's, and the server's to be 7777")
}

func TestTheServerIsToldFromItsPlayers(t *testing.T) {
	lines, host := match(40), netip.MustParseAddrPort
	talkative := edit(lines, func(_ int, l *line) { l.up = !l.up })
	for server, flows := range map[string][][]capture.Packet{
		"192.0.2.9:27960": {overUDP(host("192.0.2.9:27960"), host("10.0.0.1:27960"), lines), overUDP(host("192.0.2.9:27960"), host("203.0.113.1:27960"), lines)},
		"192.0.2.9:27015": {overUDP(host("192.0.2.9:27015"), host("10.0.0.1:27005"), lines), overUDP(host("192.0.2.9:27015"), host("10.0.0.2:27005"), lines)},
		"192.0.2.9:50000": {overUDP(host("192.0.2.9:50000"), host("10.0.0.1:2001"), lines), overUDP(host("192.0.2.9:50000"), host("10.0.0.2:2002"), lines)},
		"192.0.2.9:50001": {overTCP(host("192.0.2.9:50001"), host("10.0.0.1:2001"), talkative, 1460), overTCP(host("192.0.2.9:50001"), host("10.0.0.2:2001"), talkative, 1460)},
	} {
		if a := analyzePackets(t, flows...); a.Game.Server != server || a.Game.Players != 2 {
			t.Errorf("want the server %s and two players:\n%s", server, text(t, a))
		}
	}
}

func TestOnlyCompleteStateGetsARule(t *testing.T) {
	testenv.NothingToRace(t)
	states := slices.DeleteFunc(match(120), func(l line) bool { return l.up })
	mean := 0
	for _, l := range states {
		mean += len(l.data)
	}
	mean /= len(states)
	with := func(every int, extra func(l line) line) (lines []line) {
		for i, l := range states {
			lines = append(lines, l)
			if i%every == every/2 {
				lines = append(lines, extra(l))
			}
		}
		return lines
	}
	for name, c := range map[string]struct {
		lines []line
		want  string
	}{
		"state alone":            {states, "prefix=0701"},
		"events of another type": {with(10, func(l line) line { return line{l.at + 5*time.Millisecond, false, []byte("\x07\x00 a door opens")} }), "prefix=0701"},
		"one event of the same type": {
			with(200, func(l line) line { return line{l.at + 5*time.Millisecond, false, []byte("\x07\x01 a door opens")} }),
			fmt.Sprintf("prefix=0701,size=%d-", mean/2),
		},
		"state in two parts":         {with(1, func(l line) line { return l }), ""},
		"lists of any length":        {edit(states, func(i int, l *line) { l.data = l.data[:len(l.data)*(10+i*7%10)/20] }), ""},
		"messages at no steady rate": {edit(states, func(i int, l *line) { l.at = time.Duration(i/3) * 300 * time.Millisecond }), ""},
	} {
		if a := analyzePackets(t, overUDP(gameServer, player(1), c.lines)); !sameRule(offered(a), c.want) {
			t.Errorf("%s: offered %q, want %q", name, offered(a), c.want)
		}
	}
}

// sameRule allows a size that is off by a few bytes.
func sameRule(got, want string) bool {
	a, _ := tunnel.ParseRule(got)
	b, _ := tunnel.ParseRule(want)
	if max(a.MinSize-b.MinSize, b.MinSize-a.MinSize) < 8 {
		a.MinSize = b.MinSize
	}
	return a.String() == b.String()
}

func TestARuleHoldsNoPlayersID(t *testing.T) {
	var flows [][]capture.Packet
	for id := range 3 {
		flows = append(flows, overUDP(gameServer, player(id), edit(match(60), func(_ int, l *line) {
			l.data = slices.Concat(l.data[:1], []byte{byte(0xa0 + id)}, l.data[2:])
		})))
	}
	if a := analyzePackets(t, flows...); offered(a) != "prefix=07" || a.Offers[0].Messages != 180 {
		t.Errorf("%+v", a.Offers)
	}
}

func TestTheOperatorsOwnRuleIsTried(t *testing.T) {
	file := form{}.Save(overUDP(gameServer, player(1), match(60)))
	a := analyzeFile(t, file, analyze.Options{Rules: []tunnel.Rule{testkit.Must(tunnel.ParseRule("prefix=07,codec=raw"))}})
	says(t, a, "Your rule matches 60 messages")
	says(t, analyzeFile(t, file, analyze.Options{Rules: []tunnel.Rule{{Prefix: []byte{7}}}}), "--game udp://192.0.2.1:7777 --snapshots prefix=07")
	if state := a.Down.Rows[0]; state.With[analyze.PlanSnapshots].Bytes < state.MessageBytes {
		t.Errorf("the rule's codec was not used: %+v", state)
	}
	if _, err := analyze.Run(t.Context(), section(file), analyze.Options{Rules: []tunnel.Rule{{HasChannel: true}}}); err == nil {
		t.Error("a rule with a channel was taken for a UDP game")
	}
}

func TestAKindIsWrittenOutExactly(t *testing.T) {
	lines := match(80)
	a := analyzePackets(t, overENet(player(1), lines[:30], false), overENet(player(2), lines, false))
	for kind, up := range map[int]bool{1: false, 2: true} {
		want := slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.up != up })
		var got []trace.Frame
		n, err := a.Export(t.Context(), kind, func(f trace.Frame) error {
			got = append(got, trace.Frame{Time: f.Time, Data: bytes.Clone(f.Data)})
			return nil
		})
		same := func(f trace.Frame, l line) bool { return f.Time == l.at-want[0].at && bytes.Equal(f.Data, l.data) }
		if err != nil || n != len(want) || !slices.EqualFunc(got, want, same) {
			t.Errorf("kind %d: %d frames, want %d; %v", kind, n, len(want), err)
		}
	}
	if _, err := a.Export(t.Context(), 1, func(trace.Frame) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failed write gave %v", err)
	}
}

func TestEncryptionIsNamed(t *testing.T) {
	lines := match(120)
	sealed := func(header func(i, size int) []byte) []line {
		return edit(lines, func(i int, l *line) { l.data = append(header(i, len(l.data)), noise(uint64(i), len(l.data))...) })
	}
	counter := func(i, _ int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(i)) }
	record := func(_, size int) []byte { return binary.BigEndian.AppendUint16([]byte{23, 3, 3}, uint16(size)) }
	dtls := func(i, size int) []byte {
		return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64([]byte{23, 0xfe, 0xfd}, 1<<48|uint64(i)), uint16(size))
	}
	for phrase, packets := range map[string][]capture.Packet{
		"The datagrams are random bytes, so they are encrypted": overUDP(gameServer, player(1), sealed(counter)),
		"The messages are random bytes, so they are encrypted":  overENet(player(1), sealed(counter), false),
		"encrypted with TLS":  overTCP(netip.MustParseAddrPort("192.0.2.1:443"), player(1), sealed(record), 1460),
		"encrypted with DTLS": overUDP(gameServer, player(1), sealed(dtls)),
	} {
		a := analyzePackets(t, packets)
		says(t, a, phrase, "The bridge cannot help here", "kbit/s")
		if len(a.Offers) > 0 || slices.Contains(a.Plans, analyze.PlanSnapshots) {
			t.Errorf("%s: offered %+v", phrase, a.Offers)
		}
	}
	fixed := noise(1, 600)
	if a := analyzePackets(t, overUDP(gameServer, player(1), edit(lines, func(_ int, l *line) { l.data = fixed }))); causes(a) != "" {
		t.Errorf("random bytes that repeat gave the notes %q", causes(a))
	}
}

func TestASnapLengthIsNamedAndSavesNothing(t *testing.T) {
	lines := match(120)
	for protocol, packets := range map[string][]capture.Packet{
		"UDP":  overUDP(gameServer, player(1), lines),
		"ENet": overENet(player(1), lines, false),
		"TCP":  overTCP(gameServer, player(1), lines, 1460),
	} {
		whole := analyzePackets(t, packets)
		a := analyzeFile(t, form{Snap: 96}.Save(packets), analyze.Options{})
		says(t, a, protocol+" game", "A snap length of 96 bytes cut 120 of the game's", "Too little of this capture can be read", "unreadable")
		if a.Down.Total.Now != whole.Down.Total.Now || a.Down.Total.With[learned].Bytes < a.Down.Total.Now.Bytes-100 || a.Up.Total.Messages != 60 {
			t.Errorf("%s:\n%s", protocol, text(t, a))
		}
	}
}

func TestTheAcksOfUnreadMessagesAreNotClaimedAsSaved(t *testing.T) {
	var packets []capture.Packet
	for _, p := range overTCP(gameServer, player(1), match(200), 1460) {
		if p.Src == gameServer {
			packets = append(packets, p, capture.Packet{Time: p.Time, Transport: capture.TCP, Src: p.Dst, Dst: p.Src, Flags: capture.ACK})
		}
	}
	a := analyzeFile(t, form{Snap: 96}.Save(packets), analyze.Options{})
	if up := a.Up.Total; up.With[learned].Bytes < up.Now.Bytes*98/100 {
		t.Error(text(t, a))
	}
}

func TestWhatCannotBeAnalysedIsNamed(t *testing.T) {
	packets := overENet(player(1), match(120), false)
	for _, f := range []form{{}, {Pcapng: true}} {
		a := analyzeFile(t, f.Save(packets)[:len(f.Save(packets[:150]))+20], analyze.Options{})
		says(t, a, "The file is cut short", "the 150 packets before the cut", "tickdelta would save")
		says(t, analyzeFile(t, f.Save(nil), analyze.Options{}), "The capture is empty")
	}
	says(t, analyzeFile(t, form{Snap: 30}.Save(packets), analyze.Options{}), "A snap length of 30 bytes cut 180 packets", "no UDP or TCP packet")
	says(t, analyzeFile(t, form{Fragment: 128, PortFilter: true}.Save(packets), analyze.Options{}), "IP fragments are missing from 120 datagrams", "Too little")
	says(t, analyzePackets(t, packets[:3]), "Nothing here looks like a game")
	says(t, analyzePackets(t, slices.DeleteFunc(slices.Clone(packets), func(p capture.Packet) bool { return p.Dst == gameServer })), "only one direction")
	if _, err := analyze.Run(t.Context(), section([]byte("GIF89a\x00")), analyze.Options{}); !errors.Is(err, capture.ErrNotCapture) {
		t.Errorf("an image gave %v", err)
	}
}

type failingDisk struct{ file []byte }

func (d failingDisk) ReadAt(p []byte, at int64) (int, error) {
	if at > 0 {
		return 0, os.ErrPermission
	}
	return copy(p, d.file), nil
}

func TestAFailedOrCancelledReadGivesNoReport(t *testing.T) {
	file := form{}.Save(overUDP(gameServer, player(1), match(400)))
	if _, err := analyze.Run(t.Context(), io.NewSectionReader(failingDisk{file}, 0, int64(len(file))), analyze.Options{}); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a failing disk gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := analyze.Run(ctx, section(file), analyze.Options{Progress: func(step string, _ int64) {
		if step == "running the bridge" {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}

func FuzzRun(f *testing.F) {
	lines := edit(match(30), func(_ int, l *line) { l.data = l.data[:min(len(l.data), 60)] })
	f.Add(form{}.Save(overENet(player(1), lines, true)))
	f.Add(form{Pcapng: true}.Save(overUDP(gameServer, player(1), lines)))
	f.Add(form{Fragment: 40}.Save(overTCP(gameServer, player(1), prefixed(lines), 30)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := capture.Open(bytes.NewReader(file)); err == nil {
			text(t, analyzeFile(t, file, analyze.Options{RTT: usualRTT}))
		}
	})
}

func TestAGameOnLoopbackIsToldItsPlayersApart(t *testing.T) {
	for server, want := range map[netip.AddrPort]bool{gameServer: false, netip.MustParseAddrPort("127.0.0.1:7777"): true} {
		a := analyzePackets(t, overUDP(server, player(1), match(60)))
		if a.ServerCommand == "" || strings.Contains(a.ServerCommand, "--player-address auto") != want {
			t.Errorf("a game at %v: %q", server, a.ServerCommand)
		}
	}
}
