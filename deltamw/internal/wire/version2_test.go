package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// parseV2 parses a frame of version 2 by its kind, and does not verify it.
func parseV2(f Frame) (any, error) {
	switch f.Kind {
	case KindSnapshot:
		return f.Snapshot()
	case KindBlock, KindNamedBlock:
		return f.Block()
	case KindPiece:
		return f.Piece()
	case KindRestart:
		return f.Restart()
	case KindShard:
		return f.Shard()
	case KindLoss:
		return f.Loss()
	case KindInputs:
		return f.Inputs()
	case KindCloseStream, KindStreamClosed:
		return f.Closure()
	}
	return parseBody(f)
}

func parseOneV2(message []byte) (any, error) {
	f, _, err := Split(message, 2)
	if err != nil {
		return nil, err
	}
	return parseV2(f)
}

// samplesV2 has messages whose last field is one byte of data, or of no variable size.
func samplesV2() map[string]sample {
	receipt := Receipt{Taken: 5, Arrived: 900, Stamp: 77, Next: MaxNumber, Broken: true}
	closure := Closure{Stream: math.MaxUint16, Bound: MaxNumber}
	named := Block{Number: 31, Named: true, Stream: math.MaxUint16, Raw: true, Checksum: 0xC0FFEE, Payload: []byte{}}
	block := Block{Number: 31, Checksum: 0xC0FFEE, Payload: []byte{}}
	entry := Input{Tick: 70_000, Bytes: []byte("nine byte")}.AppendAfter(nil, Input{})
	return map[string]sample{
		"receipt":     {receipt, receipt.Append(nil, &key, 2)},
		"closure":     {closure, closure.Append(nil, &key, KindCloseStream)},
		"loss":        {255, AppendLoss(nil, &key, 255)},
		"block":       {block, block.Append(nil)},
		"named block": {named, named.Append(nil)},
		"restart":     sealed(Restart{Number: MaxNumber, First: 300}),
		"piece":       sealed(Piece{Number: MaxNumber, Data: []byte{1}}),
		"inputs":      sealed(Inputs{Stream: 300, First: MaxNumber, Entries: entry}),
		"shard": sealed(Shard{
			Stream: math.MaxUint16, Target: MaxNumber, Serial: math.MaxUint16,
			Index: 2*MaxDataShards - 1, Count: MaxDataShards, Padding: MaxDataShards - 1, Data: []byte{1},
		}),
	}
}

func TestEachMessageOfVersion2ComesBackAndNoTruncatedOneDoes(t *testing.T) {
	for name, s := range samplesV2() {
		if got, err := parseOneV2(s.bytes); err != nil || !reflect.DeepEqual(got, s.value) {
			t.Errorf("%s came back as %+v, %v", name, got, err)
		}
		for n := range s.bytes {
			if _, err := parseOneV2(s.bytes[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", name, n, err)
			}
		}
		// A peer can also cut the body, and give that its right length and checksum.
		frame, _, _ := Split(s.bytes, 2)
		for body := frame.body; len(frame.body) > 0; {
			frame.body = body[:len(frame.body)-1]
			if _, err := parseV2(frame); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s with a body of %d bytes: %v", name, len(frame.body), err)
			}
		}
	}
}

func TestTheLargestHeadersKeepToTheirBounds(t *testing.T) {
	data := make([]byte, 16<<10)
	for name, c := range map[string]struct {
		message []byte
		most    int
	}{
		"piece":       {Piece{Number: MaxNumber, Data: data[20:]}.Append(data[:20:20], &key), MaxBlockOverhead},
		"named block": {Block{Named: true, Stream: math.MaxUint16, Payload: data}.Append(nil), MaxBlockOverhead},
		"shard":       {Shard{Stream: math.MaxUint16, Target: MaxNumber, Data: data}.Append(nil, &key), MaxPartOverhead},
		"inputs":      {Inputs{Stream: math.MaxUint16, First: MaxNumber, Entries: data}.Append(nil, &key), MaxInputsOverhead},
	} {
		testkit.WantBetween(t, name, len(c.message)-len(data), 0, c.most)
	}
	testkit.WantEqual(t, "an ack", len(Riders{}.WithAck(math.MaxUint16, 1, 0)), MaxRider)
}

func TestNumbersThatContradictEachOtherAreRefused(t *testing.T) {
	data := []byte{1}
	same := []byte{entryNextTick | entrySame}
	for name, message := range map[string][]byte{
		"no shards":             Shard{Data: data}.Append(nil, &key),
		"too many shards":       Shard{Count: MaxDataShards + 1, Data: data}.Append(nil, &key),
		"more parity than data": Shard{Count: 2, Index: 4, Data: data}.Append(nil, &key),
		"too much padding":      Shard{Count: 2, Padding: 2, Data: data}.Append(nil, &key),
		"a loss of all":         AppendLoss(nil, &key, LossScale),
		"input number zero":     Inputs{Entries: same}.Append(nil, &key),
		"too many inputs":       Inputs{First: 1, Entries: bytes.Repeat(same, MaxInputs+1)}.Append(nil, &key),
		"too large an input":    Inputs{First: 1, Entries: Input{Bytes: make([]byte, MaxInput+1)}.AppendAfter(nil, Input{})}.Append(nil, &key),
		"a delta from itself":   {flagSnapshot, 0, 0x80, 0, 0, 1, 2, 3, 4},
		"a reserved flag":       {flagSnapshot | flagFull | flagAloneReserved, 0, 1, 0, 0, 0, 0, 0, 1, 2, 3, 4},
		"riders alone":          Riders{}.WithHurry(),
	} {
		if _, err := parseOneV2(message); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

const baseTickV2 = math.MaxUint32 - 3

var identitiesV2 = map[string]struct {
	Identity
	alone bool
	size  int
}{
	"a delta":         {Identity{Stream: 6, Keep: true, Target: 1030, Base: 1020, Epoch: 5, Tick: 6}, false, 7},
	"out of step":     {Identity{Stream: 0, Target: 1051, Base: 1020, Epoch: 5, Tick: 0}, false, 8},
	"a raw state":     {Identity{Stream: 7, Full: true, Raw: true, Target: 1021, Base: 1020, Epoch: 5, Tick: baseTickV2 + 1}, false, 8},
	"a far base":      {Identity{Stream: 1, Target: 65_562, Base: 65_530, Epoch: 5, Tick: 28}, false, 9},
	"after messages":  {Identity{Stream: 1, Target: 1030, Base: 1020, Epoch: 5, Order: 3, Tick: 6}, false, 9},
	"an opening":      {Identity{Delivery: Arrival, Full: true, Keep: true, Target: 5, Base: 5, Epoch: 5, Format: 0xBEEF}, true, 12},
	"the largest one": {Identity{Stream: math.MaxUint16, Full: true, Raw: true, Target: MaxNumber, Base: MaxNumber / 2, Epoch: 1, Order: MaxNumber, Tick: math.MaxUint32}, true, 51},
}

func headV2(id Identity, alone bool) []byte {
	if alone {
		return id.AppendStandaloneHead(nil, 0xC0FFEE)
	}
	return id.AppendShortHead(nil, baseTickV2, 0xC0FFEE)
}

func TestASnapshotOfVersion2ComesBackWithItsLongForms(t *testing.T) {
	for name, c := range identitiesV2 {
		head := headV2(c.Identity, c.alone)
		testkit.WantEqual(t, "the size of "+name, len(head), c.size)
		got := testkit.Must(parseOneV2(append(slices.Clone(head), "payload"...))).(Snapshot)
		if !c.alone {
			got.Rebase(Expand(got.Base, got.BaseBits, c.Target), c.Epoch, baseTickV2)
		}
		if got.Identity != c.Identity || got.Checksum != 0xC0FFEE || string(got.Payload) != "payload" {
			t.Errorf("%s came back as %+v", name, got)
		}
		for n := range head {
			if _, err := parseOneV2(head[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", name, n, err)
			}
		}
	}
}

var someRiders = Riders{}.WithHurry().WithReceipt(1<<ReceiptBits+5).WithAck(6, 1<<13+9, time.Hour).WithAck(300, 1, 20*time.Millisecond)

func TestRidersComeBackAndTheirCarriersChecksumCoversThem(t *testing.T) {
	head := headV2(identitiesV2["a delta"].Identity, false)
	empty := AppendEmpty(nil, &key)
	for name, add := range map[string]func(*Packer){
		"an empty message":         func(p *Packer) { p.Add(empty) },
		"a snapshot":               func(p *Packer) { p.AddSnapshot(head, make([]byte, 200)) },
		"a snapshot with a length": func(p *Packer) { p.AddSnapshot(head, make([]byte, 200)); p.Add(empty) },
		"a block":                  func(p *Packer) { p.AddBlock(Block{Checksum: 0xC0FFEE, Payload: []byte{1}}) },
		"a named block":            func(p *Packer) { p.AddBlock(Block{Named: true, Checksum: 0xC0FFEE}) },
		"a shard":                  func(p *Packer) { p.AddShard(Shard{Count: 1, Data: []byte{1}}, &key) },
	} {
		var p Packer
		p.Reset(nil, 300)
		add(&p)
		p.Mount(someRiders)
		frame, _, err := Split(p.Packet(), 2)
		if err != nil || !bytes.Equal(frame.Riders, someRiders) || !intact(frame) {
			t.Errorf("%s came back with the riders % x, %v", name, frame.Riders, err)
		}
		for bit := range 8 * len(someRiders) {
			damaged := slices.Clone(p.Packet())
			damaged[bit/8] ^= 1 << (bit % 8)
			if frame, _, err := Split(damaged, 2); err == nil && intact(frame) {
				t.Errorf("%s passed with bit %d of its riders flipped", name, bit)
			}
		}
	}

	rest := someRiders
	for _, want := range []Rider{
		{Kind: KindHurry}, {Kind: KindShortReceipt, Low: 5},
		{Kind: KindShortAck, Stream: 6, Low: 9, Delay: MaxAckDelay}, {Kind: KindShortAck, Stream: 300, Low: 1, Delay: AckDelayStep},
	} {
		var got Rider
		got, rest = rest.Next()
		testkit.WantEqual(t, "rider", got, want)
	}
}

// intact reports whether a frame has the checksum that these tests give it.
func intact(frame Frame) bool {
	switch parsed, _ := parseV2(frame); parsed := parsed.(type) {
	case Snapshot:
		return parsed.Checksum == 0xC0FFEE
	case Block:
		return parsed.Checksum == 0xC0FFEE
	}
	return frame.Verify(&key) == nil
}

func TestABlocksChecksumCoversWhatItRebuildsAndWhereItStands(t *testing.T) {
	type covered struct {
		block         codec.Block
		first, number uint64
		format        uint32
		payload       []byte
		key           Key
	}
	seen := map[uint32]string{}
	for name, change := range map[string]func(*covered){
		"nothing":    func(*covered) {},
		"a stream":   func(c *covered) { c.block.Entries[0].Stream++ },
		"a tick":     func(c *covered) { c.block.Entries[19].Tick++ },
		"a boundary": func(c *covered) { c.block.Entries[7].Size++; c.block.Entries[8].Size-- },
		"a byte":     func(c *covered) { c.block.Bytes[3]++ },
		"the first":  func(c *covered) { c.first += 1 << 40 },
		"the number": func(c *covered) { c.number += 1 << BlockBits },
		"the format": func(c *covered) { c.format++ },
		"a payload":  func(c *covered) { c.payload = []byte{0} },
		"the key":    func(c *covered) { c.key = NewKey(key.to, key.from) },
	} {
		c := covered{key: key}
		for range 20 {
			c.block.Add(1, 2, []byte("abc"))
		}
		change(&c)
		sum := c.key.BlockChecksum(c.key.BlockSum(&c.block, c.first, c.format, c.payload), c.number)
		if other, ok := seen[sum]; ok {
			t.Errorf("changing %s gives the checksum of changing %s", name, other)
		}
		seen[sum] = name
	}
}

func TestAnOfferOfVersion2ComesBack(t *testing.T) {
	want := offer
	want.Version = 2
	want.Watched = true
	want.ShortFrames = true
	want.Codecs = slices.Clone(offer.Codecs)
	want.Codecs[1].Streams = true
	encoded := want.Append(nil)
	if got, err := ParseOffer(encoded); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range encoded {
		if _, err := ParseOffer(encoded[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func FuzzPacketOfVersion2(f *testing.F) {
	for _, s := range samplesV2() {
		f.Add(s.bytes)
		f.Add(slices.Concat([]byte(someRiders), s.bytes))
	}
	for _, c := range identitiesV2 {
		f.Add(headV2(c.Identity, c.alone))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		for len(packet) > 0 {
			frame, rest, err := Split(packet, 2)
			if err != nil {
				return
			}
			if len(frame.Bytes) == 0 || len(frame.Riders)+len(frame.Bytes)+len(rest) != len(packet) {
				t.Fatalf("%d bytes split into %d, %d and %d", len(packet), len(frame.Riders), len(frame.Bytes), len(rest))
			}
			packet = rest
			for riders := frame.Riders; len(riders) > 0; {
				_, riders = riders.Next()
			}
			for _, err := range []error{second(parseV2(frame)), frame.CheckForm()} {
				if err != nil && !errors.Is(err, ErrMalformed) {
					t.Fatalf("an error of no type: %v", err)
				}
			}
		}
	})
}

func FuzzInputsComeBack(f *testing.F) {
	f.Add([]byte("walk"), uint32(1), []byte("walk"), uint32(2), []byte("walk\x00\x00 and jump"))
	f.Add([]byte("a long input"), uint32(math.MaxUint32), []byte{}, uint32(0), make([]byte, MaxInput))
	f.Fuzz(func(t *testing.T, a []byte, tickA uint32, b []byte, tickB uint32, c []byte) {
		sent := []Input{{}, {tickA, a}, {tickB, b}, {tickB, c}}
		message := Inputs{First: 1}
		for i := 1; i < len(sent); i++ {
			sent[i].Bytes = sent[i].Bytes[:min(len(sent[i].Bytes), MaxInput)]
			message.Entries = sent[i].AppendAfter(message.Entries, sent[i-1])
		}
		parsed, err := parseOneV2(message.Append(nil, &key))
		testkit.NoError(t, err)
		rest := parsed.(Inputs).Entries
		got := Input{Bytes: make([]byte, 0, MaxInput)}
		for _, want := range sent[1:] {
			got, rest = NextInput(rest, got)
			if got.Tick != want.Tick || !bytes.Equal(got.Bytes, want.Bytes) {
				t.Fatalf("%v came back as %v", want, got)
			}
		}
	})
}
