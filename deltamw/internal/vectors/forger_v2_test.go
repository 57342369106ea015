package vectors

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// The times after which an answer is overdue, with some to spare.
const ackTime, receiptTime, waitingTime = 110, 1300, 260

// forgeOffer opens a session of version 2. codecs is as for forge.
func (r *recording) forgeOffer(offer wire.Offer, codecs map[uint16]codec.Codec) *forger {
	f := &forger{recording: r, key: wire.NewKey(serverID, clientID), codecs: codecs, baselines: map[key]codec.Baseline{}}
	r.connect()
	r.comment("The version applies from the message behind the hello.")
	r.want("", helloWith(offer), mount(wire.Riders{}.WithHurry(), wire.AppendStamp(nil, &f.key, wire.KindPing, 1)))
	r.judge("sent pong 1")
	// Past the first second, in which bad checksums are put down to an earlier session.
	r.pass(1000)
	return f
}

// forgeVersion2 opens a session in which c is the only codec.
func (r *recording) forgeVersion2(c codec.Codec) *forger {
	r.command("codec * %s", c.Name())
	return r.forgeOffer(offerOf(2, c), map[uint16]codec.Codec{0: c})
}

// pass lets time pass, and then has the judge make some checks.
func (r *recording) pass(ms int, checks ...string) {
	r.now += ms
	r.want("")
	r.judge(checks...)
}

func (f *forger) empty() []byte { return wire.AppendEmpty(nil, &f.key) }

// mount puts riders before a message of any kind.
func mount(riders wire.Riders, message []byte) []byte {
	frame := split(message, 2)[0]
	checksumAt := len(message) - 4
	switch frame.Kind {
	case wire.KindBlock:
		checksumAt = 1
	case wire.KindSnapshot:
		checksumAt -= len(testkit.Must(frame.Snapshot()).Payload)
	}
	checksum := message[checksumAt:]
	binary.LittleEndian.PutUint32(checksum, binary.LittleEndian.Uint32(checksum)^wire.Sum(riders))
	return slices.Concat(riders, message)
}

// withLength gives a snapshot its length, so that something can follow it.
func withLength(snapshot []byte) []byte {
	return append(binary.AppendUvarint([]byte{snapshot[0] | 0x10}, uint64(len(snapshot)-1)), snapshot[1:]...)
}

func flipAt(i int, bits byte, message []byte) []byte {
	message[i] ^= bits
	return message
}

// letter is one message of a block.
type letter struct {
	stream uint16
	tick   uint32
	bytes  []byte
}

func text(stream uint16, tick uint32, message string) letter {
	return letter{stream, tick, []byte(message)}
}

func gather(letters []letter) *codec.Block {
	block := new(codec.Block)
	for _, l := range letters {
		block.Add(l.stream, l.tick, l.bytes)
	}
	return block
}

// forgedBlock describes a block. front is the part of its payload that pieces carry.
type forgedBlock struct {
	wire.Block
	first   uint64
	codec   codec.Codec
	front   []byte
	letters []letter
}

func (f *forger) block(b forgedBlock) []byte {
	sum := f.key.BlockSum(gather(b.letters), b.first, formatOf(b.codec), slices.Concat(b.front, b.Payload))
	b.Checksum = f.key.BlockChecksum(sum, b.Number)
	return b.Append(nil)
}

// plain returns a plain block of one uncoded message on stream 0, in the default format.
func (f *forger) plain(number, first uint64, message string) []byte {
	return f.block(forgedBlock{
		Block: wire.Block{Number: number, Payload: append([]byte{0}, message...)},
		first: first, codec: f.codecs[0], letters: []letter{text(0, 0, message)},
	})
}

func (f *forger) restart(number, first uint64) []byte {
	return wire.Restart{Number: number, First: first}.Append(nil, &f.key)
}

func (f *forger) piece(number uint64, data []byte) []byte {
	return wire.Piece{Number: number, Data: data}.Append(nil, &f.key)
}

// shards returns all data and parity shards of a snapshot of stream 1.
func (f *forger) shards(target uint64, count int, snapshot []byte) (all [][]byte) {
	size := (len(snapshot) + count - 1) / count
	padding := count*size - len(snapshot)
	data := parts.AppendParity(append(snapshot, make([]byte, padding)...), count, count)
	for index := range 2 * count {
		all = append(all, wire.Shard{
			Stream: 1, Target: target, Serial: uint16(target)<<8 + uint16(index), Index: index, Count: count, Padding: padding,
			Data: data[index*size:][:size],
		}.Append(nil, &f.key))
	}
	return all
}

// inputs returns a run in which each input has its number as its tick.
func (f *forger) inputs(stream uint16, first uint64, inputs ...string) []byte {
	m := wire.Inputs{Stream: stream, First: first}
	var before wire.Input
	for i, each := range inputs {
		input := wire.Input{Tick: uint32(first) + uint32(i), Bytes: []byte(each)}
		m.Entries = input.AppendAfter(m.Entries, before)
		before = input
	}
	return m.Append(nil, &f.key)
}

// messages returns the beginnings of the results for some ticks of a stream.
func messages(stream int, kind string, ticks ...int) string {
	var results []string
	for _, tick := range ticks {
		results = append(results, fmt.Sprintf("message %d %s %d ", stream, kind, tick))
	}
	return strings.Join(results, ",")
}
