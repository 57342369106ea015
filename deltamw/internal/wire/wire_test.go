package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var key = NewKey(1<<63|1, 1<<63|2)

// parse verifies a frame and parses it by its kind.
func parse(f Frame) (any, error) {
	switch f.Kind {
	case KindSnapshot:
		return f.Snapshot()
	case KindHello:
		return f.Hello()
	}
	if err := f.Verify(&key); err != nil {
		return nil, err
	}
	return parseBody(f)
}

func parseBody(f Frame) (any, error) {
	switch f.Kind {
	case KindAck:
		return f.Ack()
	case KindReceipt:
		return f.Receipt()
	case KindPart:
		return f.Part()
	case KindPartAck:
		return f.PartAck()
	case KindResync:
		return f.Resync()
	case KindProbe:
		return f.Probe()
	case KindHoldings:
		return f.Holdings()
	case KindClose:
		return f.Reason()
	}
	return f.Stamp()
}

func parseOne(message []byte) (any, error) {
	f, _, err := Split(message, 1)
	if err != nil {
		return nil, err
	}
	return parse(f)
}

type sample struct {
	value any
	bytes []byte
}

func sealed[M interface{ Append([]byte, *Key) []byte }](m M) sample {
	return sample{m, m.Append(nil, &key)}
}

func samples() map[string]sample {
	part := Part{Stream: 7, Target: 300, Index: 129, Count: MaxParts, WantAck: true, Data: make([]byte, 200)}
	hello := Hello{From: 1 << 63, Echo: 5, Index: 1, Count: 2, Data: []byte("offer")}
	receipt := Receipt{Taken: 5, Arrived: 900, Stamp: 77}
	probe := Probe{Stream: math.MaxUint16, Stamp: 1, Base: MaxNumber}
	return map[string]sample{
		"ack":      sealed(Ack{Stream: math.MaxUint16, Target: MaxNumber}),
		"receipt":  {receipt, receipt.Append(nil, &key, 1)},
		"part ack": sealed(PartAck{Stream: 1, Target: 2, Leading: 3, Later: []byte{0xAA}}),
		"resync":   sealed(Resync{Stream: 1, Base: math.MaxUint16}),
		"probe":    sealed(probe),
		"holdings": sealed(Holdings{Probe: probe, HoldsBase: true, Newest: 9}),
		"part":     {part, part.Append(nil, &key, nil)},
		"hello":    {hello, hello.Append(nil)},
		"ping":     {uint64(1234), AppendStamp(nil, &key, KindPing, 1234)},
		"close":    {"goodbye", AppendClose(nil, &key, "goodbye")},
	}
}

func TestEachMessageComesBackAndNoDamagedOneDoes(t *testing.T) {
	for name, s := range samples() {
		if got, err := parseOne(s.bytes); err != nil || !reflect.DeepEqual(got, s.value) {
			t.Errorf("%s came back as %+v, %v", name, got, err)
		}
		for n := range s.bytes {
			if _, err := parseOne(s.bytes[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", name, n, err)
			}
			damaged := slices.Clone(s.bytes)
			if damaged[n] ^= 0x10; !errors.Is(second(parseOne(damaged)), ErrChecksum) && n != 1 && n != 2 {
				t.Errorf("%s passed its checksum with byte %d damaged", name, n)
			}
		}
	}
}

func second(_ any, err error) error { return err }

func TestAMessageOfAnotherSessionOrDirectionFailsItsChecksum(t *testing.T) {
	for _, other := range []Key{NewKey(key.to, key.from), NewKey(key.from, key.to+1), {}} {
		if _, err := parseOne(Ack{Target: 1}.Append(nil, &other)); !errors.Is(err, ErrChecksum) {
			t.Errorf("key %#x to %#x: %v", other.from, other.to, err)
		}
	}
}

var identities = map[string]Identity{
	"full":  {Stream: 300, Full: true, Keep: true, Target: 70_000, Base: 69_990, Epoch: 5, Tick: math.MaxUint32, Format: 0xBEEF},
	"delta": {Stream: 1, Delivery: Arrival, Target: 65_540, Base: 65_530, Epoch: 5, Tick: 2},
	"every": {Stream: 1, Delivery: Every, Keep: true, Target: 9, Base: 8, Epoch: 5, Order: 65_535},
	"largest": {
		Stream: math.MaxUint16, Full: true, Raw: true, Keep: true,
		Target: MaxNumber, Base: MaxNumber / 2, Epoch: 1, Tick: math.MaxUint32,
	},
}

func TestASnapshotComesBackWithItsLongForms(t *testing.T) {
	for name, id := range identities {
		baseTick := uint32(math.MaxUint32 - 3)
		if id.Delivery == Every {
			baseTick = 0
		}
		head := id.AppendHead(nil, baseTick, 0xC0FFEE)
		parsed, err := parseOne(append(slices.Clone(head), "payload"...))
		if err != nil || len(head) > MaxHead {
			t.Fatalf("%s, with a head of %d bytes: %v", name, len(head), err)
		}
		got := parsed.(Snapshot)
		if !got.Full {
			got.Rebase(Expand(got.Base, 16, id.Target), id.Epoch, baseTick)
		}
		if got.Identity != id || got.Checksum != 0xC0FFEE || string(got.Payload) != "payload" {
			t.Errorf("%s came back as %+v", name, got)
		}
		for n := range head {
			if _, err := parseOne(head[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", name, n, err)
			}
		}
	}
}

func TestTheChecksumCoversEveryFieldOfTheIdentity(t *testing.T) {
	var id Identity
	plain := key.Checksum(0, &id, nil)
	fields := reflect.ValueOf(&id).Elem()
	for i := range fields.NumField() {
		field, value := fields.Type().Field(i), fields.Field(i)
		if value.Kind() == reflect.Bool {
			value.SetBool(true)
		} else {
			value.SetUint(1)
		}
		if key.Checksum(0, &id, nil) == plain {
			t.Errorf("%s is not covered", field.Name)
		}
		value.SetZero()
	}
	if key.Checksum(1, &id, nil) == plain || key.Checksum(0, &id, []byte{0}) == plain {
		t.Error("the state or the payload is not covered")
	}
}

func TestExpandPicksTheNearestNumber(t *testing.T) {
	for _, c := range [][3]uint64{{2, 65_535, 65_538}, {65_535, 65_538, 65_535}, {65_535, 3, 65_535}, {7, 1 << 40, 1<<40 + 7}} {
		if got := Expand(c[0], 16, c[1]); got != c[2] {
			t.Errorf("Expand(%d, %d) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestAPackerNeverPassesItsLimitAndItsMessagesComeApart(t *testing.T) {
	id := identities["delta"]
	head, ack := id.AppendHead(nil, 0, 0), samples()["ack"].bytes
	for size := range 300 {
		var p Packer
		p.Reset(nil, 300)
		payload, added := bytes.Repeat([]byte{0xFF}, size), 0
		for _, ok := range []bool{p.AddSnapshot(head, payload), p.Add(ack), p.AddSnapshot(head, payload), p.AddSnapshot(head, nil)} {
			if ok {
				added++
			}
		}
		if len(p.Packet()) > 300 {
			t.Fatalf("a packet of %d bytes", len(p.Packet()))
		}
		for rest := p.Packet(); len(rest) > 0; added-- {
			f, after, err := Split(rest, 1)
			if rest = after; err != nil || second(parse(f)) != nil {
				t.Fatalf("with payloads of %d bytes a message does not parse", size)
			}
		}
		if added != 0 {
			t.Fatalf("with payloads of %d bytes, %d messages went missing", size, added)
		}
	}
}

var offer = Offer{
	MinVersion: 1, Version: 1, Snapshot: 1 << 20, Streams: 64, Records: 32, Queue: 2 << 20, Memory: 32 << 20,
	Codecs:  []Codec{{Name: "fields", Schema: []byte{1, 2}}, {Name: "learned", Schema: []byte{}}},
	Default: []byte{1},
	Lists:   []List{{Stream: 9, Codecs: []byte{0, 1}}},
}

func TestAnOfferComesBack(t *testing.T) {
	encoded := offer.Append(nil)
	if got, err := ParseOffer(encoded); err != nil || !reflect.DeepEqual(got, offer) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range encoded {
		if _, err := ParseOffer(encoded[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
	dangling := offer
	dangling.Default = []byte{2}
	if _, err := ParseOffer(dangling.Append(nil)); !errors.Is(err, ErrMalformed) {
		t.Errorf("an index past the codecs: %v", err)
	}
}

func FuzzPacket(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.bytes)
	}
	for _, id := range identities {
		f.Add(id.AppendHead(nil, 0, 0))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		for len(packet) > 0 {
			frame, rest, err := Split(packet, 1)
			if err != nil {
				return
			}
			if len(frame.Bytes) == 0 || len(frame.Bytes)+len(rest) != len(packet) {
				t.Fatalf("%d bytes split into %d and %d", len(packet), len(frame.Bytes), len(rest))
			}
			packet = rest
			for _, err := range []error{second(parse(frame)), second(parseBody(frame))} {
				if err != nil && !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrChecksum) {
					t.Fatalf("an error of no type: %v", err)
				}
			}
		}
	})
}

func FuzzOffer(f *testing.F) {
	f.Add(offer.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		o, err := ParseOffer(b)
		if err != nil || !o.Compatible() {
			return
		}
		if again, err := ParseOffer(o.Append(nil)); err != nil || !reflect.DeepEqual(again, o) {
			t.Fatalf("%+v came back as %+v, %v", o, again, err)
		}
	})
}

func TestALongReasonIsCutBetweenCharacters(t *testing.T) {
	frame, _, err := Split(AppendClose(nil, new(Key), strings.Repeat("€", MaxReason)), 1)
	if err != nil {
		t.Fatal(err)
	}
	if reason, err := frame.Reason(); err != nil || reason != strings.Repeat("€", MaxReason/3) {
		t.Errorf("got %q, error %v", reason, err)
	}
}
