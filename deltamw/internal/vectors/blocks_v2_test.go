package vectors

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var event = messages(0, "every", 0)

func (f *forger) receiptProbe(stamp uint64) []byte {
	return wire.AppendStamp(nil, &f.key, wire.KindReceiptProbe, stamp)
}

func blockSequence(r *recording) {
	r.comment("The sequence of blocks, pieces and restarts, under raw.")
	r.command("limits 4096 64 1000")
	f := r.forgeVersion2(codec.Raw())
	r.next("Blocks in order, until their five bits have wrapped.")
	for number := range uint64(34) {
		r.want(event, f.plain(number, number, fmt.Sprint("event ", number)))
	}
	r.pass(receiptTime, "sent receipt 34")
	r.next("Blocks, pieces and restarts that are behind are dropped.")
	r.want("", f.plain(33, 33, "event 33"))
	r.want("", f.plain(18, 18, "event 18"))
	r.want("", f.piece(33, []byte("x")), f.restart(33, 0), f.receiptProbe(1))
	r.judge("sent answer 1 34 34 34 false", "unsent broken")

	r.next("Two pieces, and a block that adds nothing to them.")
	front := []byte("\x00a long message")
	r.want("", f.piece(34, front[:5]))
	r.want(event, f.piece(35, front[5:]), f.block(forgedBlock{
		Block: wire.Block{Number: 36}, first: 34, codec: codec.Raw(), front: front, letters: []letter{text(0, 0, "a long message")},
	}))
	r.next("A block overtakes another. The reader breaks, and then takes not even the one that it expected.")
	r.want("", f.plain(38, 36, "second"))
	r.judge("sent broken 35 37")
	r.want("", f.plain(37, 35, "first"))
	r.want("", f.receiptProbe(2))
	r.judge("sent answer 2 35 35 37 true", "sent broken 35 37")
	r.next("A restart that would skip a message breaks it again.")
	r.want("", f.restart(39, 36))
	r.judge("sent broken 35 40")
	r.next("A restart that goes too far back: what has arrived is not handed over twice.")
	r.want("", f.restart(100, 33), f.plain(101, 33, "event 33"))
	r.want(messages(0, "every", 7), f.block(forgedBlock{
		Block: wire.Block{Number: 102, Payload: []byte("\x08\x0ea long message\x04\x07first")}, first: 34, codec: codec.Raw(),
		letters: []letter{text(0, 0, "a long message"), text(0, 7, "first")},
	}))
	r.pass(receiptTime, "sent receipt 36")
	r.next("A restart drops the pieces before it.")
	r.want(event, f.piece(103, []byte("lost")), f.restart(104, 36), f.plain(105, 36, "second"))
	r.next("A piece is missing.")
	r.want("", f.piece(107, []byte("x")))
	r.judge("sent broken 37 106")

	number := uint64(110)
	for _, c := range []struct {
		what, results string
		block         func() []byte
	}{
		{"A damaged block", "error checksum", func() []byte { return flipLast(f.plain(number+1, 37, "third")) }},
		{"A block that is cut", "error checksum", func() []byte { return f.plain(number+1, 37, "third")[:8] }},
		{"A block that is 32 ahead", "error checksum", func() []byte { return f.plain(number+33, 37, "third") }},
		{"A block of other messages", "error checksum", func() []byte { return f.plain(number+1, 38, "third") }},
		{"A message over the limit", "error toolarge", func() []byte { return f.plain(number+1, 37, string(make([]byte, 4097))) }},
	} {
		r.next(c.what + " breaks the reader.")
		r.want(c.results, f.restart(number, 37), c.block())
		r.judge(fmt.Sprint("sent broken 37 ", number+1))
		number += 2
	}
	r.next("The message arrives after all.")
	r.want(event, f.restart(number, 37), f.plain(number+1, 37, "third"))
	r.pass(receiptTime, "sent receipt 38")
}

// entryWriter makes the coded entries of one model. It forgets a baseline only when told to.
type entryWriter struct {
	codec     codec.Codec
	baselines map[uint16]codec.Baseline
}

func (w entryWriter) coded(stream uint16, message []byte) []byte {
	payload, memo, err := w.codec.Encode(nil, w.baselines[stream], message)
	w.baselines[stream] = codec.Baseline{State: message, Memo: memo}
	return slices.Concat([]byte{0x03, byte(stream)}, testkit.Must(payload, err))
}

func blockEntries(r *recording) {
	r.comment("Blocks as lists of entries: learned by default, and mask on stream 9. The server offers 2 streams and a memory of 2,400.")
	s := testkit.Must(schema.New(schema.Type{Name: "counter", Fields: []schema.Field{{Name: "count", Kind: schema.Uint, Bits: 8}}}))
	learned, mask := withoutStreaming{newCodec("learned", nil)}, newCodec("mask", s)
	r.command("limits 4096 64 1000")
	r.command("codec * learned")
	r.command("codec 9 mask %s", r.saveSchema("counter", s))
	offer := offerOf(2, learned, mask)
	offer.Streams, offer.Memory = 2, 2400
	f := r.forgeOffer(offer, map[uint16]codec.Codec{0: learned})

	var number, first uint64
	block := func(head wire.Block, c codec.Codec, payload []byte, letters ...letter) []byte {
		head.Number, head.Payload = number, payload
		message := f.block(forgedBlock{Block: head, first: first, codec: c, letters: letters})
		number++
		first += uint64(len(letters))
		return message
	}
	plain := wire.Block{}
	w := entryWriter{learned, map[uint16]codec.Baseline{}}
	coded := func(stream uint16, message []byte) {
		r.Helper()
		r.want(messages(int(stream), "every", 0), block(plain, learned, w.coded(stream, message), letter{stream, 0, message}))
	}

	r.next("Streams, ticks, sizes and empty messages. A stream holds until the next is named, and a tick does not.")
	r.want(event+","+messages(1, "every", 300, 0, 0), block(plain, learned, testkit.Hex("08 01 61  0e 01 ac02 01 62  08 00  00 63"),
		text(0, 0, "a"), text(1, 300, "b"), text(1, 0, ""), text(1, 0, "c")))
	r.want(messages(1, "every", 0), block(plain, learned, append([]byte{0}, scene(1)...), letter{1, 0, scene(1)}))
	r.next("A message that was not coded is a baseline, with the initial memo. One that was has its own.")
	w.baselines[1] = codec.Baseline{State: scene(1)}
	coded(1, scene(2))
	coded(1, scene(3))
	r.next("A third stream pushes out the baseline that was set longest ago.")
	coded(2, scene(4))
	coded(1, scene(5))
	coded(3, scene(6))
	coded(1, scene(7))
	delete(w.baselines, 2)
	coded(2, scene(8))
	r.next("Baselines hold 300 bytes, and not one more.")
	fill := func(size int) []byte { return bytes.Repeat([]byte("tickdelta "), 40)[:size] }
	coded(1, fill(300-len(scene(8))))
	coded(2, scene(8))
	coded(1, fill(301-len(scene(8))))
	delete(w.baselines, 2)
	coded(2, scene(9))
	coded(4, fill(301))
	clear(w.baselines)
	coded(4, scene(10))

	r.next("Named blocks of three formats in one packet. Each model has its own stream of the message before.")
	counter := func(count byte) []byte { return []byte{0, 1, 0, count} }
	m := entryWriter{mask, map[uint16]codec.Baseline{}}
	r.want(messages(9, "every", 0)+","+event+","+messages(4, "every", 0),
		block(wire.Block{Named: true, Stream: 9}, mask, m.coded(9, counter(1)), letter{9, 0, counter(1)}),
		block(wire.Block{Named: true, Raw: true, Stream: 9}, codec.Raw(), []byte("\x01raw"), text(0, 0, "raw")),
		block(wire.Block{Named: true, Stream: 5}, learned, append([]byte{0x01}, w.coded(4, scene(11))[2:]...), letter{4, 0, scene(11)}))
	r.next("A plain block has the format of the block before it.")
	r.want(messages(9, "every", 0, 0),
		block(wire.Block{Named: true, Stream: 9}, mask, m.coded(9, counter(2)), letter{9, 0, counter(2)}),
		block(plain, mask, m.coded(9, counter(3)), letter{9, 0, counter(3)}))

	restart := func() []byte {
		number += 2
		return f.restart(number-1, first)
	}
	r.next("A restart resets the format and the models.")
	clear(w.baselines)
	r.want("", restart())
	coded(4, scene(12))
	r.next("A message is checked against its stream's schema, whatever the block's format. Those before it count.")
	r.want(malformed+","+messages(4, "every", 0), block(plain, learned, testkit.Hex("08 01 61  0a 09 01 ff  02 04 62"), text(4, 0, "a"), text(9, 0, "\xff"), text(4, 0, "b")))
	first -= 2
	r.judge(fmt.Sprint("sent broken ", first, " ", number))
	for _, c := range [][2]string{
		{"No entry", ""}, {"An unknown flag", "10 61"}, {"A size beyond the payload", "08 05 61"}, {"A size in the last entry", "08 01 61"},
		{"A stream of 2^16", "02 808004"}, {"A tick of 2^32", "04 8080808010"}, {"1,025 entries", string(bytes.Repeat([]byte("0800"), codec.MaxEntries)) + "00"},
	} {
		r.next(c[0] + ".")
		r.want(malformed, restart(), block(plain, learned, testkit.Hex(c[1])))
		r.judge(fmt.Sprint("sent broken ", first, " ", number-1))
	}
}

func streamingBlocks(r *recording) {
	r.comment("Blocks under the streaming form of learned.")
	r.command("needs streaming")
	learned := newCodec("learned", nil).(codec.Streamer)
	f := r.forgeVersion2(learned)
	encoder := learned.NewEncoder()
	coded := func(head wire.Block, first uint64, letters ...letter) forgedBlock {
		head.Payload = testkit.Must(encoder.Encode(nil, gather(letters)))
		return forgedBlock{Block: head, first: first, codec: learned, letters: letters}
	}
	r.next("One model serves all streams.")
	r.want(messages(1, "every", 0), f.block(coded(wire.Block{}, 0, letter{1, 0, scene(1)})))
	r.want(messages(2, "every", 40, 41)+","+messages(65535, "every", 0),
		f.block(coded(wire.Block{Number: 1}, 1, letter{2, 40, scene(2)}, letter{2, 41, scene(3)}, text(65535, 0, ""))))
	r.next("A raw block in between leaves it alone.")
	r.want(event+","+messages(1, "every", 0),
		f.block(forgedBlock{Block: wire.Block{Number: 2, Named: true, Raw: true, Payload: []byte("\x00raw")}, first: 4, codec: codec.Raw(), letters: []letter{text(0, 0, "raw")}}),
		f.block(coded(wire.Block{Number: 3, Named: true, Stream: 1}, 5, letter{1, 0, scene(4)})))
	r.next("A piece.")
	cut := coded(wire.Block{Number: 5}, 6, letter{1, 0, busyWorld(1, 8).AppendBytes(nil)})
	cut.front, cut.Payload = cut.Payload[:40], cut.Payload[40:]
	r.want("", f.piece(4, cut.front))
	r.want(messages(1, "every", 0), f.block(cut))
	r.next("After damage, both ends start from the initial model.")
	r.want("error checksum", flipAt(1, 1, f.block(coded(wire.Block{Number: 6}, 7, letter{1, 0, scene(5)}))))
	r.judge("sent broken 7 6")
	encoder = learned.NewEncoder()
	r.want(messages(1, "every", 0), f.restart(7, 7), f.block(coded(wire.Block{Number: 8}, 7, letter{1, 0, scene(5)})))
	r.next("A message that is skipped as a duplicate still teaches the model.")
	encoder = learned.NewEncoder()
	r.want("", f.restart(9, 7), f.block(coded(wire.Block{Number: 10}, 7, letter{1, 0, scene(5)})))
	r.want(messages(1, "every", 0), f.block(coded(wire.Block{Number: 11}, 8, letter{1, 0, scene(6)})))
	r.pass(receiptTime, "sent receipt 9")
}
