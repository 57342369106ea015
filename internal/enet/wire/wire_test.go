package wire_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var (
	handshake = wire.Handshake{Peer: 1, SessionToClient: 2, SessionToServer: 3, MTU: 4, Window: 5, Channels: 6, ConnectID: 12}
	bandwidth = wire.Bandwidth{Incoming: 7, Outgoing: 8}
	throttle  = wire.Throttle{Interval: 9, Acceleration: 10, Deceleration: 11}
	place     = wire.Fragment{Count: 3, Index: 1, Total: 6, Offset: 2}
	hi        = []byte("hi")
)

const handshakeHex = "0001 02 03 00000004 00000005 00000006 00000007 00000008 00000009 0000000a 0000000b 0000000c"

var vectors = []struct {
	hex     string
	command wire.Command
}{
	{"01 02 0003 0003 0004", wire.Command{Kind: wire.Acknowledge, Channel: 2, Seq: 3, EchoedTime: 4}},
	{"82 ff 0001" + handshakeHex + "0000000d", wire.Command{Kind: wire.Connect, WantsAck: true, Channel: 255, Seq: 1, Handshake: handshake, Bandwidth: bandwidth, Throttle: throttle, UserData: 13}},
	{"83 ff 0001" + handshakeHex, wire.Command{Kind: wire.VerifyConnect, WantsAck: true, Channel: 255, Seq: 1, Handshake: handshake, Bandwidth: bandwidth, Throttle: throttle}},
	{"84 ff 0002 00000009", wire.Command{Kind: wire.Disconnect, WantsAck: true, Channel: 255, Seq: 2, UserData: 9}},
	{"44 ff 0000 00000009", wire.Command{Kind: wire.Disconnect, Channel: 255, UserData: 9}},
	{"85 ff 0002", wire.Command{Kind: wire.Ping, WantsAck: true, Channel: 255, Seq: 2}},
	{"86 01 0002 0002 6869", wire.Command{Kind: wire.SendReliable, WantsAck: true, Channel: 1, Seq: 2, Data: hi}},
	{"86 01 0002 0000", wire.Command{Kind: wire.SendReliable, WantsAck: true, Channel: 1, Seq: 2}},
	{"07 01 0002 0003 0002 6869", wire.Command{Kind: wire.SendUnreliable, Channel: 1, Seq: 2, Order: 3, Data: hi}},
	{"88 01 0005 0004 0002 00000003 00000001 00000006 00000002 6869", wire.Command{Kind: wire.SendFragment, WantsAck: true, Channel: 1, Seq: 5, Order: 4, Fragment: place, Data: hi}},
	{"49 01 0000 0003 0002 6869", wire.Command{Kind: wire.SendUnsequenced, Channel: 1, Order: 3, Data: hi}},
	{"8a ff 0002 00000007 00000008", wire.Command{Kind: wire.BandwidthLimit, WantsAck: true, Channel: 255, Seq: 2, Bandwidth: bandwidth}},
	{"8b ff 0002 00000009 0000000a 0000000b", wire.Command{Kind: wire.ThrottleConfigure, WantsAck: true, Channel: 255, Seq: 2, Throttle: throttle}},
	{"0c 01 0005 0004 0002 00000003 00000001 00000006 00000002 6869", wire.Command{Kind: wire.SendUnreliableFragment, Channel: 1, Seq: 5, Order: 4, Fragment: place, Data: hi}},
}

func TestCommandsMatchTheirVectorsAndNoTruncationParses(t *testing.T) {
	header := wire.Header{Peer: 0x123, Session: 2, Timed: true, SentTime: 0x4567}
	for _, v := range vectors {
		want := testkit.Hex("a123 4567" + v.hex)
		if got := v.command.Append(header.Append(nil)); !bytes.Equal(got, want) {
			t.Errorf("%v is written as %x, want %x", v.command.Kind, got, want)
		}
		var d wire.Datagram
		if err := d.Parse(want, false); err != nil || d.Header != header || !reflect.DeepEqual(d.Commands, []wire.Command{v.command}) {
			t.Errorf("%v is read as %+v, %v", v.command.Kind, d, err)
		}
		for n := range want {
			if err := d.Parse(want[:n], false); !errors.Is(err, wire.ErrMalformed) || len(d.Commands) > 0 {
				t.Errorf("%d of the %d bytes of %v give %d commands and %v", n, len(want), v.command.Kind, len(d.Commands), err)
			}
		}
	}
}

func TestBadDatagramsAreRefusedByName(t *testing.T) {
	for text, datagram := range map[string]string{
		"compresses":         "4001 85ff0002",
		"unknown command 0":  "0001 00ff0002",
		"unknown command 13": "0001 85ff0002 0dff0002",
		"Index:3":            "0001 0c010005 0004 0002 00000003 00000003 00000006 00000002 6869",
		"Offset:4294967295":  "0001 0c010005 0004 0002 00000003 00000001 00000006 ffffffff 6869",
		"Count:7":            "0001 0c010005 0004 0002 00000007 00000001 00000006 00000002 6869",
		"of 0 bytes":         "0001 0c010005 0004 0000 00000003 00000001 00000006 00000002",
	} {
		if err := new(wire.Datagram).Parse(testkit.Hex(datagram), false); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s gives %v, want %q", datagram, err, text)
		}
	}
}

func TestChecksumCoversEachBitAndTheConnectID(t *testing.T) {
	datagram := vectors[6].command.Append(wire.Header{Timed: true, Checksummed: true}.Append(nil))
	wire.Seal(datagram, 7)
	if wire.Verify(datagram, 8) || !wire.Verify(datagram, 7) {
		t.Error("the connect id is not what decides")
	}
	for bit := range 8 * len(datagram) {
		flipped := bytes.Clone(datagram)
		flipped[bit/8] ^= 1 << (bit % 8)
		if wire.Verify(flipped, 7) || wire.Verify(datagram[:bit/8], 7) {
			t.Errorf("a flip of, or a cut at, bit %d passes", bit)
		}
	}
}

func split(kind wire.Kind, first uint16, data []byte, step int) []wire.Command {
	var commands []wire.Command
	for offset := 0; offset < len(data); offset += step {
		c := wire.Command{Kind: kind, Order: first, Data: data[offset:min(offset+step, len(data))], Fragment: wire.Fragment{
			Count: uint32((len(data) + step - 1) / step), Index: uint32(offset / step), Total: uint32(len(data)), Offset: uint32(offset),
		}}
		if kind == wire.SendFragment {
			c.Seq = first + uint16(offset/step)
		}
		commands = append(commands, c)
	}
	return commands
}

func TestAssemblerJoinsShuffledFragmentsOnceAcrossWraps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var a wire.Assembler
	for round := range 30_000 { // more than twice around the sequence space
		data := []byte{byte(round), byte(round >> 8), 2, 3, 4, 5, 6, 7, 8}
		commands := split(wire.SendFragment, uint16(1+5*round), data, 2)
		commands = append(commands, commands...)
		random.Shuffle(len(commands), func(i, j int) { commands[i], commands[j] = commands[j], commands[i] })
		var got [][]byte
		for i := range commands {
			if p, whole, err := a.Add(&commands[i]); err != nil {
				t.Fatal(err)
			} else if whole {
				got = append(got, p.Data)
			}
		}
		if len(got) != 1 || !bytes.Equal(got[0], data) {
			t.Fatalf("round %d gave %v", round, got)
		}
	}
}

func TestAssemblerKeepsItsLimits(t *testing.T) {
	for size, kept := range map[int]uint64{1000: 2, 10: 32} {
		a := wire.Assembler{MaxPacket: 1000}
		for order := range uint16(100) {
			if _, whole, err := a.Add(&split(wire.SendUnreliableFragment, order, make([]byte, size), 5)[0]); whole || err != nil {
				t.Fatal(whole, err)
			}
		}
		if got := 100 - a.Abandoned(); got != kept {
			t.Errorf("it keeps %d unfinished packets of %d bytes, want %d", got, size, kept)
		}
	}

	a := wire.Assembler{MaxPacket: 20_000}
	overlapping := split(wire.SendUnreliableFragment, 3, make([]byte, 10), 5)
	overlapping[1].Fragment.Offset = 4
	for text, commands := range map[string][]wire.Command{
		"20001 bytes":     split(wire.SendUnreliableFragment, 1, make([]byte, 20_001), 1000)[:1],
		"16385 fragments": split(wire.SendUnreliableFragment, 2, make([]byte, wire.MaxFragments+1), 1)[:1],
		"overlap":         overlapping,
	} {
		var whole bool
		var err error
		for i := range commands {
			_, whole, err = a.Add(&commands[i])
		}
		if whole || err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v and %v, want an error with %q", whole, err, text)
		}
	}
}

func TestAssemblerAllocatesForWhatCameAndNotWhatWasAnnounced(t *testing.T) {
	var a wire.Assembler
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for order := range uint16(100) {
		_, _, _ = a.Add(&wire.Command{Kind: wire.SendUnreliableFragment, Order: order, Data: []byte{1}, Fragment: wire.Fragment{Count: wire.MaxFragments, Total: 8 << 20}})
	}
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got > 1<<20 {
		t.Errorf("100 fragments of one byte took %d bytes", got)
	}
}

func FuzzParse(f *testing.F) {
	all := testkit.Hex("0001")
	for _, v := range vectors {
		f.Add(testkit.Hex("a123 4567"+v.hex), false)
		f.Add(testkit.Hex("0123 00000000"+v.hex), true)
		all = append(all, testkit.Hex(v.hex)...)
	}
	for _, c := range split(wire.SendUnreliableFragment, 1, []byte("fragments"), 4) {
		all = c.Append(all)
	}
	f.Add(all, false)
	f.Fuzz(func(t *testing.T, b []byte, checksummed bool) {
		var d, again wire.Datagram
		wire.Verify(b, 0)
		if d.Parse(b, checksummed) != nil {
			return
		}
		written := d.Append(nil)
		a := wire.Assembler{MaxPacket: 1 << 12}
		for i := range d.Commands {
			c := &d.Commands[i]
			written = c.Append(written)
			if p, whole, _ := a.Add(c); whole && len(p.Data) != max(len(c.Data), int(c.Fragment.Total)) {
				t.Fatalf("%+v completes a packet of %d bytes", c, len(p.Data))
			}
		}
		if err := again.Parse(written, checksummed); err != nil || len(written) != len(b) || !reflect.DeepEqual(d, again) {
			t.Fatalf("%x is written back as %x (%v)", b, written, err)
		}
	})
}
