package vectors

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// forger stands in for the server, to send what ours never would. Snapshot n has tick n, unless it is given another.
type forger struct {
	*recording
	key       wire.Key
	codecs    map[uint16]codec.Codec
	baselines map[key]codec.Baseline
}

// forged describes a snapshot. Without a payload, the state is coded against the base.
type forged struct {
	wire.Identity
	state, payload []byte
	// short gives a raw state the head of a delta, in version 2.
	short bool
}

func (r *recording) hello(version int, codecs ...codec.Codec) []byte {
	return helloWith(offerOf(version, codecs...))
}

func offerOf(version int, codecs ...codec.Codec) wire.Offer {
	offer := wire.Offer{MinVersion: version, Version: version, Snapshot: 1 << 20, Streams: 64, Records: 32, Queue: 1 << 20, Memory: 1 << 25}
	for i, c := range codecs {
		_, streams := c.(codec.Streamer)
		offer.Codecs = append(offer.Codecs, wire.Codec{Name: c.Name(), Schema: schemaOf(c), Streams: streams})
		offer.Default = append(offer.Default, byte(i))
	}
	return offer
}

func helloWith(offer wire.Offer) []byte {
	return wire.Hello{From: serverID, Echo: clientID, Count: 1, Data: append(offer.Append(nil), "a later field"...)}.Append(nil)
}

// forge opens a session. codecs has the one that the client has listed for each stream, with the default at 0.
func (r *recording) forge(codecs map[uint16]codec.Codec) *forger {
	f := &forger{recording: r, key: wire.NewKey(serverID, clientID), codecs: codecs, baselines: map[key]codec.Baseline{}}
	var list []codec.Codec
	for stream := range uint16(16) {
		if c := codecs[stream]; c != nil {
			list = append(list, c)
		}
	}
	r.connect()
	f.want("", r.hello(wire.MinVersion, list...))
	f.want("reply", wire.AppendStamp(nil, &f.key, wire.KindPing, 1))
	// Past the first second, in which bad checksums are put down to an earlier session.
	r.now += 1000
	return f
}

func schemaOf(c codec.Codec) []byte {
	if s, ok := c.(codec.Structured); ok {
		return s.Schema()
	}
	return nil
}

// want delivers a packet, and checks that the results begin as the parts of a list with commas do.
func (r *recording) want(results string, packet ...[]byte) {
	r.Helper()
	r.now += 10
	var got []string
	if len(packet) == 0 {
		got = r.command("wait %d", r.now)
	} else {
		got = r.command("packet %d %x", r.now, slices.Concat(packet...))
	}
	if !slices.EqualFunc(got, strings.FieldsFunc(results, func(c rune) bool { return c == ',' }), strings.HasPrefix) {
		r.Errorf("got %q, want %q", got, results)
	}
}

// next starts a case, late enough that it may ask for a resync.
func (r *recording) next(comment string) {
	r.comment(comment)
	r.now += 110
}

func (f *forger) snapshot(s forged) []byte {
	c := f.codecs[s.Stream]
	if c == nil {
		c = f.codecs[0]
	}
	if s.Format == 0 {
		s.Format = formatOf(c)
	}
	if s.Delivery != wire.Every && s.Tick == 0 {
		s.Tick = uint32(s.Target)
	}
	at := key{deltamw.StreamID(s.Stream), uint32(s.Target)}
	if s.Raw && f.version > 1 {
		f.baselines[at] = codec.Baseline{State: s.state}
	}
	var base codec.Baseline
	if !s.Full {
		base = f.baselines[key{deltamw.StreamID(s.Stream), uint32(s.Base)}]
	}
	if s.Raw {
		s.payload = s.state
	} else if s.payload == nil {
		payload, memo, err := c.Encode(nil, base, s.state)
		f.check(err)
		if s.payload = payload; s.Full || s.Target != s.Base {
			f.baselines[at] = codec.Baseline{State: s.state, Memo: memo}
		}
	}
	checksum := f.key.Checksum(wire.Sum(s.state), &s.Identity, s.payload)
	switch {
	case f.version == 1:
		return append(s.AppendHead(nil, uint32(s.Base), checksum), s.payload...)
	case s.Full && !s.short:
		return append(s.AppendStandaloneHead(nil, checksum), s.payload...)
	}
	return append(s.AppendShortHead(nil, uint32(s.Base), checksum), s.payload...)
}

func formatOf(c codec.Codec) uint32 {
	return crc32.Checksum(slices.Concat([]byte(c.Name()), []byte{0}, schemaOf(c)), castagnoli)
}

// control returns a control message with any body.
func (f *forger) control(kind wire.Kind, body ...byte) []byte {
	message := append(binary.AppendUvarint([]byte{byte(kind)}, uint64(len(body))), body...)
	ids := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, serverID), clientID)
	return binary.LittleEndian.AppendUint32(message, crc32.Checksum(append(ids, message...), castagnoli))
}

func (f *forger) part(stream uint16, target uint64, index, count int, data []byte) []byte {
	return wire.Part{Stream: stream, Target: target, Index: index, Count: count, WantAck: true, Data: data}.Append(nil, &f.key, nil)
}

func flipLast(message []byte) []byte {
	message[len(message)-1] ^= 1
	return message
}
