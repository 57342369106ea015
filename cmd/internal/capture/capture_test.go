package capture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/trace"
)

type form = capturetest.Form

// mixedTraffic has UDP and TCP over IPv4 and IPv6, from empty to several times an MTU.
func mixedTraffic(count int) (packets []capture.Packet) {
	random := rand.NewChaCha8([32]byte{})
	ends := [][2]string{{"192.0.2.1:7777", "198.51.100.2:40000"}, {"[2001:db8::1]:7777", "[2001:db8::2]:40001"}}
	for i := range count {
		p := capture.Packet{
			Time: time.Duration(i) * 1234 * time.Microsecond, Transport: capture.UDP,
			Src: netip.MustParseAddrPort(ends[i%2][0]), Dst: netip.MustParseAddrPort(ends[i%2][1]),
			Payload: make([]byte, i*i%4001),
		}
		_, _ = random.Read(p.Payload)
		if i%3 == 2 {
			p.Transport = capture.TCP
			p.Seq = uint32(i) << 20
			p.Flags = capture.PSH | capture.ACK
		}
		p.Length = len(p.Payload)
		packets = append(packets, p)
	}
	return packets
}

func samePackets(t *testing.T, got, want []capture.Packet) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d packets, want %d", len(got), len(want))
	}
	for i, g := range got {
		w := want[i]
		if g.Time != w.Time || g.Transport != w.Transport || g.Src != w.Src || g.Dst != w.Dst ||
			g.Seq != w.Seq || g.Flags != w.Flags || g.Length != w.Length || !bytes.Equal(g.Payload, w.Payload) {
			t.Fatalf("packet %d is\n%.300v, want\n%.300v", i, g, w)
		}
	}
}

func TestEveryFormHoldsTheSamePackets(t *testing.T) {
	want := mixedTraffic(100)
	for name, f := range capturetest.Forms() {
		t.Run(name, func(t *testing.T) {
			got, summary := capturetest.Read(t, f.Save(want))
			samePackets(t, got, want)
			clean := capture.Summary{Packets: 100}
			if f.Everywhere {
				clean.Copies = 100
			}
			if summary != clean {
				t.Errorf("summary %+v, want %+v", summary, clean)
			}
		})
	}
}

func TestARepeatOnOneInterfaceIsRealTraffic(t *testing.T) {
	file := form{}.Save(mixedTraffic(2)[1:])
	const fileHeader = 24
	if got, _ := capturetest.Read(t, append(file, file[fileHeader:]...)); len(got) != 2 {
		t.Errorf("%d packets, want 2", len(got))
	}
}

func TestCookedV1TellsCopiesByTheirID(t *testing.T) {
	var sent []capture.Packet
	for _, p := range mixedTraffic(100) {
		if p.Src.Addr().Is4() {
			// The game sends everything twice, in fragments that are all alike.
			p.Payload = make([]byte, p.Length)
			sent = append(sent, p, p)
		}
	}
	bond := form{Links: []capturetest.Link{capturetest.Cooked1, capturetest.Cooked1}, Everywhere: true, Fragment: 512}
	got, summary := capturetest.Read(t, bond.Save(sent))
	samePackets(t, got, sent)
	if summary != (capture.Summary{Packets: 100, Copies: 100}) {
		t.Errorf("%+v", summary)
	}
}

func TestSnapLengthKeepsTheTrueSize(t *testing.T) {
	sent := mixedTraffic(60)
	for _, f := range []form{{Snap: 96}, {Snap: 96, Pcapng: true, Fragment: 512}} {
		got, summary := capturetest.Read(t, f.Save(sent))
		if len(got) != len(sent) || summary.Snap != 96 {
			t.Fatalf("%+v: %d packets, %+v", f, len(got), summary)
		}
		for i, p := range got {
			if p.Length != sent[i].Length || !bytes.HasPrefix(sent[i].Payload, p.Payload) || p.Length > 96 && !p.Cut() {
				t.Errorf("%+v: packet %d has %d of %d bytes, and %d were sent", f, i, len(p.Payload), p.Length, sent[i].Length)
			}
		}
	}
	if got, summary := capturetest.Read(t, form{Snap: 30}.Save(sent)); len(got) != 0 || summary.Headless != 60 {
		t.Errorf("a snap length within the headers gave %d packets and %+v", len(got), summary)
	}
}

func TestAFileCutAnywhereSaysSoAndKeepsWhatCameBefore(t *testing.T) {
	sent := mixedTraffic(6)
	for _, f := range []form{{}, {Pcapng: true}, {Gzip: true}} {
		// Where a record ends, nothing shows that more was to come.
		whole := map[int]bool{}
		for n := range sent {
			whole[len(f.Save(sent[:n]))] = !f.Gzip
		}
		const sectionHeader = 28
		whole[sectionHeader] = f.Pcapng
		file := f.Save(sent)
		for size := 4; size < len(file); size++ {
			r, err := capture.Open(bytes.NewReader(file[:size]))
			if err == nil {
				got, summary := capturetest.Read(t, file[:size])
				samePackets(t, got, sent[:len(got)])
				err = summary.Damage
				r.Close()
			}
			if errors.Is(err, capture.ErrCutShort) == whole[size] {
				t.Fatalf("%+v cut to %d of %d bytes: %v", f, size, len(file), err)
			}
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	if _, err := capture.Open(strings.NewReader("")); !errors.Is(err, capture.ErrEmpty) {
		t.Errorf("an empty file: %v", err)
	}
	for content, want := range map[string]string{
		"08:38:35.473532 IP 127.0.0.1.57542 > 127.0.0.1.27591: UDP, length 52\n": "it is text",
		"PK\x03\x04\x14\x00":                  "zip archive",
		"\xfd7zXZ\x00":                        "xz",
		"\xff\xfe\xd4\x00\xc3\x00":            "PowerShell",
		"snoop\x00\x00\x00":                   "editcap",
		"\x7fELF\x02\x01\x01\x00\x00\x00\x00": "7f 45 4c 46",
	} {
		if _, err := capture.Open(strings.NewReader(content)); !errors.Is(err, capture.ErrNotCapture) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", content, err, want)
		}
	}
}

func TestAnUnknownLinkTypeIsCountedAndNamed(t *testing.T) {
	file := form{}.Save(mixedTraffic(3))
	const linkTypeAt, radiotap = 20, 127
	file[linkTypeAt] = radiotap
	if _, s := capturetest.Read(t, file); s.Foreign != 3 || s.ForeignLink != "127 (RadioTap)" {
		t.Errorf("%+v", s)
	}
}

func TestLengthsInAFileAreNotBelieved(t *testing.T) {
	ng := form{Pcapng: true}
	start := func(f form) []byte { return f.Save(mixedTraffic(2)) }
	words := func(file []byte, w ...uint32) []byte {
		file, _ = binary.Append(file, binary.LittleEndian, w)
		return append(file, make([]byte, 64)...)
	}
	interfaces := start(ng)
	for range 5000 {
		interfaces = ng.AppendBlock(interfaces, 1, []uint32{1, 0})
	}
	hugeSnap := start(form{})
	binary.LittleEndian.PutUint32(hugeSnap[16:], 1<<31-1)
	for name, file := range map[string][]byte{
		"pcap record of 1 GiB":      words(hugeSnap, 0, 0, 1<<30, 1<<30),
		"block of 1 GiB":            words(start(ng), 6, 1<<30),
		"block of no bytes":         words(start(ng), 6, 0),
		"block lengths that differ": words(start(ng), 6, 32, 0, 0, 0, 0, 0, 36),
		"packet beyond its block":   ng.AppendBlock(start(ng), 6, []uint32{0, 0, 0, 1 << 31, 1 << 31}),
		"simple packet beyond it":   ng.AppendBlock(start(ng), 3, uint32(100)),
		"unknown interface":         ng.AppendBlock(start(ng), 6, []uint32{9, 0, 0, 0, 0}),
		"negative interface":        ng.AppendBlock(start(ng), 6, []uint32{1 << 31, 0, 0, 0, 0}),
		"endless interfaces":        interfaces,
	} {
		if got, s := capturetest.Read(t, file); len(got) != 2 || !errors.Is(s.Damage, capture.ErrDamaged) {
			t.Errorf("%s: %d packets, %v", name, len(got), s.Damage)
		}
	}
}

// repeated yields a block again and again.
func repeated(block []byte, times int) io.Reader {
	readers := make([]io.Reader, times)
	for i := range readers {
		readers[i] = bytes.NewReader(block)
	}
	return io.MultiReader(readers...)
}

func heldAfterReading(t *testing.T, file io.Reader) (held int64, summary capture.Summary) {
	t.Helper()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	r, err := capture.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for _, ok := r.Next(); ok; _, ok = r.Next() {
		held = max(held, heap()-before)
	}
	return held, r.Summary()
}

func TestNamesInAPcapngAreNotKept(t *testing.T) {
	ng := form{Pcapng: true}
	const nameBlock, ipv4Record, nameSize = 4, 1, 60000
	names := ng.AppendBlock(nil, nameBlock, []uint16{ipv4Record, nameSize}, bytes.Repeat([]byte("a"), nameSize-1), byte(0), uint32(0))
	held, s := heldAfterReading(t, io.MultiReader(bytes.NewReader(ng.Save(nil)), repeated(names, 200), bytes.NewReader(ng.Save(mixedTraffic(1))[len(ng.Save(nil)):])))
	if held > 2<<20 || s.Packets != 1 {
		t.Errorf("holds %d bytes after 12 MB of names, and %+v", held, s)
	}
}

func TestFragmentsThatNeverCompleteAreBounded(t *testing.T) {
	sent := mixedTraffic(1)
	sent[0].Payload = make([]byte, 60000)
	const fileHeader, recordHeader, idAt, count = 24, 16, 14 + 4, 1000
	whole := form{Fragment: 59992}.Save(sent)
	// The last fragment is saved first.
	last := whole[fileHeader:][:recordHeader+binary.LittleEndian.Uint32(whole[fileHeader+8:])]
	file := slices.Clone(whole[:fileHeader])
	for id := range count {
		file = append(file, last...)
		binary.BigEndian.PutUint16(file[len(file)-len(last)+recordHeader+idAt:], uint16(1+id))
	}
	held, s := heldAfterReading(t, bytes.NewReader(append(file, whole[fileHeader:]...)))
	if held > 20<<20 || s.Packets != 1 || s.Unfinished != count {
		t.Errorf("holds %d bytes, and %+v", held, s)
	}
}

func TestADatagramThatLacksAFragmentKeepsItsSize(t *testing.T) {
	sent := mixedTraffic(2)
	sent[0].Payload, sent[1].Payload = make([]byte, 3000), make([]byte, 3000)
	got, s := capturetest.Read(t, form{Fragment: 1480, PortFilter: true}.Save(sent))
	if len(got) != 2 || s.Unfinished != 2 || !got[1].Cut() || got[1].Length != 3000 || got[1].Src != sent[1].Src {
		t.Errorf("%+v, %+v", got, s)
	}
}

func TestTimeNeverGoesBack(t *testing.T) {
	const s = time.Second
	sent := mixedTraffic(6)
	for i, at := range []time.Duration{100 * s, 102 * s, 101 * s, 103 * s, 0, s} {
		sent[i].Time = at
	}
	packets, _ := capturetest.Read(t, form{}.Save(sent))
	var got []time.Duration
	for _, p := range packets {
		got = append(got, p.Time)
	}
	if want := []time.Duration{0, 2 * s, 2 * s, 3 * s, 3 * s, 4 * s}; !reflect.DeepEqual(got, want) {
		t.Errorf("times %v, want %v", got, want)
	}
}

func TestAnOffloadedSegmentCountsAsThePacketsThatItBecomes(t *testing.T) {
	sent := mixedTraffic(3)[2:]
	sent[0].Payload = make([]byte, 3*1460+1)
	got, _ := capturetest.Read(t, form{}.Save(sent))
	if packets, size := got[0].Wire(); packets != 4 || size != 3*1500+41 {
		t.Errorf("%d packets of %d bytes", packets, size)
	}
}

func TestATraceReadsAsDatagrams(t *testing.T) {
	for _, compress := range []bool{false, true} {
		var file bytes.Buffer
		w := trace.NewWriter(&file, compress)
		err := errors.Join(w.Add(trace.Frame{Time: time.Second, Data: []byte("a")}), w.Add(trace.Frame{Time: 3 * time.Second, Data: []byte("bc")}), w.Close())
		got, s := capturetest.Read(t, file.Bytes())
		if err != nil || !s.Trace || len(got) != 2 || got[1].Time != 2*time.Second || string(got[1].Payload) != "bc" || got[1].Src != capture.TraceServer {
			t.Errorf("%v, %+v, %+v", err, got, s)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, each := range capturetest.Forms() {
		f.Add(each.Save(mixedTraffic(10)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := capture.Open(bytes.NewReader(file))
		if err != nil {
			return
		}
		defer r.Close()
		var last time.Duration
		for p, ok := r.Next(); ok; p, ok = r.Next() {
			if len(p.Payload) > p.Length || p.Time < last {
				t.Fatalf("%+v after the time %v", p, last)
			}
			last = p.Time
		}
	})
}

func TestFilesThatOtherToolsReadOn(t *testing.T) {
	from, to := netip.MustParseAddrPort("192.0.2.1:1"), netip.MustParseAddrPort("192.0.2.2:2")
	sent := []capture.Packet{
		{Transport: capture.UDP, Src: from, Dst: to, Payload: []byte("first")},
		{Transport: capture.UDP, Src: from, Dst: to, Payload: []byte("second")},
	}
	const firstOriginalLength = 24 + 12
	overlong := capturetest.Form{}.Save(sent)
	overlong[firstOriginalLength] -= 4
	compressor, _ := zstd.NewWriter(nil)
	defer compressor.Close()
	skippable := compressor.EncodeAll(capturetest.Form{}.Save(sent), []byte("\x50\x2a\x4d\x18\x04\x00\x00\x00size"))
	for name, file := range map[string][]byte{"a record beyond its original length": overlong, "a skippable frame first": skippable} {
		if got, summary := capturetest.Read(t, file); len(got) != 2 || string(got[0].Payload) != "first" || summary.Damage != nil {
			t.Errorf("%s: %d packets, %v", name, len(got), summary.Damage)
		}
	}
}
