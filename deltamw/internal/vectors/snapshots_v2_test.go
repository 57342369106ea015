package vectors

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func (r *recording) forgeLearnedEntries() *forger {
	return r.forgeVersion2(withoutStreaming{newCodec("learned", nil)})
}

// latest returns a snapshot of stream 1 in epoch 1.
func (f *forger) latest(target, base uint64) []byte {
	return f.snapshot(delta(1, wire.Latest, target, base, 1))
}

func riders(r *recording) {
	r.comment("Riders before each kind of carrier. The client has sent nothing, so a short receipt for one message shows whether they count.")
	r.command("limits 4096 64 1000")
	f := r.forgeLearnedEntries()
	hurry := func() wire.Riders { return wire.Riders{}.WithHurry().WithReceipt(0) }
	falseReceipt := wire.Riders{}.WithReceipt(1)
	r.next("On a standalone snapshot and on a delta. After a hurry the ack goes at once.")
	r.want(messages(1, "latest", 1), mount(hurry(), f.latest(1, 1)))
	r.judge("sent ack 1 1")
	r.pass(300)
	r.want(messages(1, "latest", 2), mount(hurry(), f.latest(2, 1)))
	r.judge("sent ack 1 2")
	r.next("On a snapshot with a length, and on the message behind it.")
	r.want(messages(1, "latest", 3), mount(hurry(), withLength(f.latest(3, 2))), mount(hurry(), f.control(wire.KindPing, 7)))
	r.judge("sent ack 1 3", "sent pong 7")
	r.next("On a plain block, and on a named one.")
	r.pass(300)
	r.want(messages(0, "every", 0), mount(hurry(), f.plain(0, 0, "plain")))
	r.judge("sent receipt 1")
	r.want(messages(0, "every", 0), mount(hurry(), f.block(forgedBlock{
		Block: wire.Block{Number: 1, Named: true, Payload: []byte("\x00named")}, first: 1, codec: f.codecs[0], letters: []letter{text(0, 0, "named")},
	})))
	r.judge("sent receipt 2")
	r.next("On an empty message, and on one of an unknown kind.")
	r.want(malformed, mount(falseReceipt, f.empty()))
	r.want(malformed, mount(falseReceipt, f.control(0x15, 1, 2)))
	r.next("They take effect after their carrier.")
	r.want(malformed+","+messages(1, "latest", 4), mount(falseReceipt, f.latest(4, 3)))
	r.next("They are lost with a snapshot or a block that is not decoded.")
	r.want("", mount(falseReceipt, f.latest(4, 3)))
	r.want("", mount(falseReceipt, f.plain(0, 0, "plain")))
	r.next("A delta that has to wait loses them, and its checksum still holds later.")
	fifth, sixth := f.latest(5, 4), f.latest(6, 5)
	r.want("", mount(falseReceipt, sixth))
	r.want(messages(1, "latest", 6), fifth)
	r.next("A short ack for a stream on which nothing was sent, in both forms.")
	r.want(malformed, mount(wire.Riders{}.WithAck(2, 1, 0), f.empty()))
	r.want(malformed, mount(wire.Riders{}.WithAck(300, 1, 0), f.empty()))
	r.next("Riders that are damaged, added or taken away spoil their carrier.")
	r.want("error checksum", flipAt(2, 1, mount(hurry(), f.control(wire.KindPing, 8))))
	r.want("error checksum", hurry(), f.control(wire.KindPing, 8))
	r.want("error checksum", mount(hurry(), f.latest(7, 6))[1:])
	r.next("Riders without a carrier, and one that is cut.")
	r.want(malformed, hurry())
	r.want(malformed, testkit.Hex("1f ac"))
	r.pass(ackTime, "unsent pong 8", "unsent ack 1 7")
}

func snapshotForms(r *recording) {
	r.comment("Each form of a snapshot's head, and the acks that follow.")
	f := r.forgeLearnedEntries()
	const epoch = 65534
	latest := func(target, base uint64, change func(*forged)) []byte {
		return f.snapshot(delta(1, wire.Latest, target, base, epoch).with(change))
	}
	asItIs := func(*forged) {}
	unkept := func(s *forged) { s.Keep = false }
	r.next("A delta of an unknown stream waits. The opening is acked at once.")
	opening, second := latest(epoch, epoch, asItIs), latest(65535, epoch, asItIs)
	r.want("", second)
	r.want(messages(1, "latest", 65535), opening)
	r.judge("sent ack 1 8191")
	r.next("The longest short distance, across a wrap of the base's 10 bits and the ack's 13.")
	third := latest(65566, 65535, asItIs)
	r.want(messages(1, "latest", 65566), third)
	r.pass(ackTime, "sent ack 1 30")
	r.next("A duplicate is acked again at once. A stale delta is dropped.")
	r.want("", third)
	r.judge("sent ack 1 30")
	r.want("", latest(65540, 65535, asItIs))
	r.next("A longer distance takes 16 bits of the base.")
	r.want(messages(1, "latest", 65598), latest(65598, 65566, asItIs))
	r.next("A raw state with a short head, and a delta from it.")
	r.want(messages(1, "latest", 65599), latest(65599, 65598, func(s *forged) { s.Full, s.Raw, s.short = true, true, true }))
	r.want(messages(1, "latest", 65600), latest(65600, 65599, asItIs))
	r.next("Without Keep, and a tick that is not in step. Both the newest stored snapshot and the current one are acked.")
	r.want(messages(1, "latest", 65601), latest(65601, 65600, asItIs))
	r.want(messages(1, "latest", 9), latest(65602, 65600, func(s *forged) { s.Keep, s.Tick = false, 9 }))
	r.pass(ackTime, "sent ack 1 65", "sent ack 1 66", "unsent ack 1 4")
	r.next("Holdings name the current snapshot, although it is not stored.")
	r.want("", wire.Probe{Stream: 1, Stamp: 5, Base: 65601}.Append(nil, &f.key), wire.Probe{Stream: 1, Stamp: 6, Base: 65602}.Append(nil, &f.key))
	r.judge("sent holdings 1 5 65601 true 65602", "sent holdings 1 6 65602 false 65602")
	r.next("A base of 16 bits may be far behind the current snapshot.")
	r.want(messages(1, "latest", 66600), latest(66600, 65601, unkept))
	r.want(messages(1, "latest", 66601), latest(66601, 65601, asItIs))
	r.next("A raw state with a short head needs its base too, and asks for it after the wait.")
	r.want("", latest(66603, 66602, func(s *forged) { s.Full, s.Raw, s.short = true, true, true }))
	r.judge("unsent resync")
	r.pass(waitingTime, "sent resync 1 42", "unsent ack 1 1067")
	r.next("A standalone raw state without Keep opens an epoch, which voids the old one.")
	old := latest(66604, 66601, asItIs)
	r.want(messages(1, "latest", 66610), f.snapshot(delta(1, wire.Latest, 66610, 66610, 66610).with(func(s *forged) { s.Raw, s.Keep = true, false })))
	r.judge("sent ack 1 1074")
	r.want("", old)

	r.next("Streams 6, 7 and 65535, under Arrival. A short snapshot has its stream's delivery, and may be late.")
	for _, stream := range []uint16{6, 7, 65535} {
		arrival := func(target uint64) []byte { return f.snapshot(delta(stream, wire.Arrival, target, 1, 1)) }
		r.want(messages(int(stream), "arrival", 1), arrival(1))
		r.want(messages(int(stream), "arrival", 3), arrival(3))
		r.want(messages(int(stream), "late", 2), arrival(2))
	}
	r.pass(ackTime, "sent ack 6 3", "sent ack 7 3", "sent ack 65535 3")

	r.next("Parts are as in version 1.")
	whole := f.snapshot(delta(2, wire.Latest, 5, 5, 5))
	r.want("", f.part(2, 5, 0, 2, whole[:20]))
	r.judge("sent partack 2 5 1")
	r.want(messages(2, "latest", 5), f.part(2, 5, 1, 2, whole[20:]))
	r.judge("sent partack 2 5 2", "sent ack 2 5", "unsent resync")
}

func order(r *recording) {
	r.comment("Snapshots that may reach the game only after some Every messages.")
	f := r.forgeLearnedEntries()
	after := func(count, target, base uint64) []byte {
		return f.snapshot(delta(1, wire.Latest, target, base, 1).with(func(s *forged) { s.Order = count }))
	}
	r.next("One that is held back is acked, and is a baseline.")
	r.want("", after(1, 1, 1))
	r.judge("sent ack 1 1")
	r.want("", after(1, 2, 1))
	r.want(event+","+messages(1, "latest", 2), f.plain(0, 0, "spawn"))
	r.next("Its messages have come already.")
	r.want(messages(1, "latest", 3), after(1, 3, 2))
	r.next("It waits for two more, and holds up no other stream.")
	r.want("", after(3, 4, 3))
	r.want(messages(2, "latest", 1), f.snapshot(delta(2, wire.Latest, 1, 1, 1)))
	r.want(event, f.plain(1, 1, "hit"))
	r.want(event+","+messages(1, "latest", 4), f.plain(2, 2, "death"))
	r.next("In one packet with its message.")
	r.want(event+","+messages(1, "latest", 5), withLength(after(4, 5, 4)), f.plain(3, 3, "respawn"))
	r.next("Under Arrival the order holds nothing back.")
	r.want(messages(3, "arrival", 1), f.snapshot(delta(3, wire.Arrival, 1, 1, 1).with(func(s *forged) { s.Order = 99 })))
	r.next("The checksum covers the order.")
	r.want("error checksum", flipAt(2, 1, after(5, 6, 5)))
}

func shards(r *recording) {
	r.comment("Shards without any need for their parity.")
	r.command("limits 4096 64 1000")
	f := r.forgeLearnedEntries()
	r.next("In any order, and one twice.")
	first := f.shards(1, 3, f.latest(1, 1))
	r.want("", first[2])
	r.want("", first[0], first[2])
	r.want(messages(1, "latest", 1), first[1])
	r.judge("sent ack 1 1")
	r.next("Parity and repeats of an installed snapshot are dropped.")
	r.want("", first[3], first[4], first[5])
	r.want("", first[0], first[1], first[2])
	r.next("Two snapshots are in flight, and the newer is whole first.")
	second, third := f.shards(2, 2, f.latest(2, 1)), f.shards(3, 4, f.latest(3, 1))
	r.want("", second[0], third[0], third[1], third[2])
	r.want(messages(1, "latest", 3), third[3])
	r.want("", second[1])
	r.next("A damaged shard does not count.")
	fourth := f.shards(4, 2, f.latest(4, 3))
	r.want("error checksum", fourth[0], flipAt(9, 1, slices.Clone(fourth[1])))
	r.want(messages(1, "latest", 4), fourth[1])
	r.next("Another count or size for one target, or parts among shards.")
	shard := func(target uint64, index, count int, data string) []byte {
		return wire.Shard{Stream: 1, Target: target, Index: index, Count: count, Data: []byte(data)}.Append(nil, &f.key)
	}
	r.want(malformed, shard(5, 0, 3, "ab"), shard(5, 1, 4, "ab"))
	r.want(malformed, shard(6, 0, 3, "ab"), shard(6, 1, 3, "abc"))
	r.want(malformed, shard(7, 0, 3, "ab"), wire.Part{Stream: 1, Target: 7, Index: 1, Count: 3, Data: []byte("ab")}.Append(nil, &f.key, nil))
	r.next("Shards that make a block, or a snapshot with riders.")
	r.want(malformed, f.shards(8, 1, f.plain(0, 0, "no"))[0])
	r.want(malformed, f.shards(9, 1, mount(wire.Riders{}.WithHurry(), f.latest(9, 4)))[0])
	r.pass(ackTime, "sent ack 1 4", "unsent ack 1 2", "unsent ack 1 9", "unsent partack")
}

func parityShards(r *recording) {
	r.comment("Snapshots that only parity can rebuild.")
	r.command("needs parity")
	f := r.forgeVersion2(codec.Raw())
	for i, c := range []struct {
		what    string
		count   int
		indexes []int
	}{
		{"One shard, and its parity in its place", 1, []int{1}},
		{"The first of three is missing", 3, []int{1, 2, 3}},
		{"The last, with the padding, is missing, and so is the first parity", 4, []int{0, 1, 2, 6}},
		{"Three of seven are missing, and parity comes first", 7, []int{13, 7, 10, 5, 0, 3, 2}},
		{"Only parity comes", 5, []int{9, 8, 7, 6, 5}},
		{"Every other one of the most that there can be", wire.MaxDataShards, oddIndexes(wire.MaxDataShards)},
	} {
		r.next(c.what + ".")
		target := uint64(i + 1)
		all := f.shards(target, c.count, f.snapshot(delta(1, wire.Latest, target, 1, 1).with(func(s *forged) {
			s.Full, s.Raw, s.state = true, true, busyWorld(target, 2+c.count/8).AppendBytes(nil)
		})))
		var arriving [][]byte
		for _, index := range c.indexes {
			arriving = append(arriving, all[index])
		}
		for packet := range slices.Chunk(arriving[:c.count-1], 32) {
			r.want("", packet...)
		}
		r.want(messages(1, "latest", i+1), arriving[c.count-1])
	}
	r.judge("sent ack 1 6", "unsent partack")
}

func oddIndexes(count int) (indexes []int) {
	for i := range count {
		indexes = append(indexes, 2*i+1)
	}
	return indexes
}

func inputRuns(r *recording) {
	r.comment("Redundant inputs from the server. Each has its number as its tick, but for the last ones.")
	f := r.forgeLearnedEntries()
	r.next("Repeats are handed over once. Inputs stay the same, change, grow, shrink and are empty.")
	r.want(messages(5, "arrival", 10), f.inputs(5, 10, "up"))
	r.want(messages(5, "arrival", 11, 12), f.inputs(5, 10, "up", "up", "uq"))
	r.want(messages(5, "arrival", 13, 14, 15, 16), f.inputs(5, 12, "uq", "up and to the left", "up", "", "\x00\x00\x01"))
	r.pass(ackTime, "sent ack 5 16")
	r.next("A run with nothing new is acked too.")
	r.want("", f.inputs(5, 10, "up", "up"))
	r.pass(ackTime, "sent ack 5 16")
	r.next("A gap is never filled.")
	r.want(messages(5, "arrival", 20), f.inputs(5, 20, "fire"))
	r.want(messages(5, "arrival", 21), f.inputs(5, 18, "a", "b", "fire", "jump"))
	r.next("The example of the specification.")
	r.want(messages(5, "arrival", 5, 6), f.control(wire.KindInputs, testkit.Hex("05 16 14 05 01 0a 01 02 07")...))
	r.next("Resized and the same, a size without resized, a tick that goes back, and mask bits beyond the end.")
	r.want(messages(5, "arrival", 1, 2, 3, 4, 3, 4), f.control(wire.KindInputs, testkit.Hex("05 18 1d 07 616263 0f 1f 7b 02 ffffffff0f 01 fa 78")...))
	r.next("The largest input, and the longest run.")
	r.want(messages(5, "arrival", 30), f.inputs(5, 30, string(slices.Repeat([]byte("\x00\x00\x00x"), wire.MaxInput/4))))
	ticks := make([]int, wire.MaxInputs)
	for i := range ticks {
		ticks[i] = 31 + i
	}
	r.want(messages(5, "arrival", ticks...), f.inputs(5, 31, slices.Repeat([]string{"idle"}, wire.MaxInputs)...))
	r.pass(ackTime, "sent ack 5 94")
}

func closeStream(r *recording) {
	r.comment("Streams close, and their ids and places are used again. The client takes two streams.")
	r.command("limits 4096 2 1000")
	f := r.forgeLearnedEntries()
	closing := func(stream uint16, bound uint64) []byte {
		return wire.Closure{Stream: stream, Bound: bound}.Append(nil, &f.key, wire.KindCloseStream)
	}
	opening, second, third := f.latest(1, 1), f.latest(2, 1), f.latest(3, 1)
	halves := f.shards(4, 2, f.latest(4, 4))
	r.want(messages(1, "latest", 1), opening)
	r.want(messages(1, "latest", 2), second)
	r.want(messages(2, "arrival", 1), f.inputs(2, 1, "a"))
	r.want("error toomanystreams", f.snapshot(delta(3, wire.Latest, 1, 1, 1)))
	r.next("An Every stream takes no place.")
	r.want(messages(0, "every", 0), f.plain(0, 0, "event"))
	r.next("Stream 1 closes while half a snapshot has come, and another is held back.")
	r.want("", halves[0], f.snapshot(delta(1, wire.Latest, 3, 2, 1).with(func(s *forged) { s.Order = 2 })))
	r.want("", closing(1, 5))
	r.judge("sent closed 1 5")
	r.want(messages(0, "every", 0), f.plain(1, 1, "event"))
	r.next("Nothing of its life has any effect.")
	r.want("", halves[1])
	r.want("", opening)
	r.want("", wire.Probe{Stream: 1, Stamp: 4, Base: 2}.Append(nil, &f.key))
	r.judge("sent holdings 1 4 2 false 0")
	r.next("Its id is used again, under Arrival. Old snapshots are not late ones of the new life.")
	r.want(messages(1, "arrival", 5), f.snapshot(delta(1, wire.Arrival, 5, 5, 5)))
	r.want("", third)
	r.want("", opening)
	r.next("A repeat of the notice is answered, and closes nothing.")
	r.want("", closing(1, 5))
	r.judge("sent closed 1 5")
	r.want(messages(1, "arrival", 6), f.snapshot(delta(1, wire.Arrival, 6, 5, 5)))
	r.next("A stream of inputs closes, and another takes its place.")
	r.want("", closing(2, 3))
	r.judge("sent closed 2 3")
	r.want("", f.inputs(2, 1, "a", "b"))
	r.want(messages(3, "latest", 1), f.snapshot(delta(3, wire.Latest, 1, 1, 1)))
	r.next("A stream of which nothing has come closes.")
	r.want("", closing(9, 7))
	r.judge("sent closed 9 7")
	r.want("", f.snapshot(delta(9, wire.Latest, 6, 6, 6)))
	r.pass(waitingTime, "unsent resync", "unsent ack 9")
}

func keepAlive(r *recording) {
	r.comment("An idle connection that outlasts Limits.Silence. The server's offer has versions and options that are not known yet.")
	c := newCodec("learned", nil)
	offer := offerOf(2, c)
	offer.Version = 7
	// The options of the offer and of its one codec are its last two bytes.
	encoded := offer.Append(nil)
	encoded = append(encoded[:len(encoded)-2], testkit.Hex("fc01 7e 0102")...)
	key := wire.NewKey(serverID, clientID)
	r.connect()
	r.want("", wire.Hello{From: serverID, Echo: clientID, Count: 1, Data: encoded}.Append(nil))
	r.want("", wire.AppendEmpty(nil, &key))
	r.judge("sent packet")
	for range 10 {
		r.pass(1260, "sent packet")
		r.want("", wire.AppendEmpty(nil, &key))
	}
	r.next("A loss report is read although nothing was sent, and a ping is answered.")
	r.want("", wire.AppendLoss(nil, &key, 255), wire.AppendStamp(nil, &key, wire.KindPing, 9))
	r.judge("sent pong 9")
	r.next("The server closes, with a receipt first.")
	r.want("error peerclosed", wire.Receipt{}.Append(nil, &key, 2), wire.AppendClose(nil, &key, "the match is over"))
}

func refusedInVersion2(r *recording) {
	r.comment("Messages that must be refused. After them all, a delta from the first snapshot and the first block still decode.")
	r.command("limits 4096 64 1000")
	f := r.forgeLearnedEntries()
	changed := func(change func(*forged)) []byte { return f.snapshot(delta(1, wire.Latest, 2, 1, 1).with(change)) }
	control := func(kind wire.Kind, body string) []byte { return f.control(kind, testkit.Hex(body)...) }
	r.want(messages(1, "latest", 1), f.latest(1, 1))
	for _, c := range []struct {
		what, results string
		packet        []byte
	}{
		{"A short head that is cut in its base", malformed, f.latest(2, 1)[:2]},
		{"A short head that is cut in its checksum", malformed, f.latest(2, 1)[:6]},
		{"A standalone head that is cut", malformed, f.latest(2, 2)[:9]},
		{"A length beyond the packet", malformed, testkit.Hex("99 7f 010203")},
		{"The reserved flag", malformed, flipAt(0, 0x02, f.latest(2, 2))},
		{"A stream of 2^16", malformed, testkit.Hex("8f 808008 0184 00000000")},
		{"A long distance of 0", malformed, testkit.Hex("89 0180 00 00 00000000")},
		{"Seven high bits of a base", malformed, testkit.Hex("89 0180 40 01 00000000")},
		{"Epoch 0", malformed, changed(func(s *forged) { s.Full, s.Epoch = true, 0 })},
		{"A delta whose Keep is flipped", "error checksum", flipAt(0, 0x08, f.latest(2, 1))},
		{"A delta whose distance is damaged", "error checksum", flipAt(2, 0x08, f.latest(2, 1))},
		{"A raw state that is cut", "error checksum", changed(func(s *forged) { s.Full, s.Raw, s.short = true, true, true })[:20]},
		{"Another format", "error format", changed(func(s *forged) { s.Full, s.Format = true, 1 })},
		{"Another delivery than the stream's", malformed, changed(func(s *forged) { s.Full, s.Delivery = true, wire.Arrival })},
		{"A receipt of version 1", malformed, control(wire.KindReceipt, "00 00 00")},
		{"A receipt whose flag is 2", malformed, control(wire.KindReceipt, "00 00 00 00 02")},
		{"A loss of 256", malformed, control(wire.KindLoss, "8002")},
		{"A closure without a bound", malformed, control(wire.KindCloseStream, "01")},
		{"A damaged closure", "error checksum", flipLast(control(wire.KindCloseStream, "01 09"))},
		{"A restart without its first message", malformed, control(wire.KindRestart, "05")},
		{"A damaged restart", "error checksum", flipLast(f.restart(5, 0))},
		{"A piece without data", malformed, control(wire.KindPiece, "00")},
		{"A damaged piece", "error checksum", flipLast(f.piece(0, []byte("x")))},
		{"A plain block that is cut in its checksum", malformed, f.plain(0, 0, "x")[:4]},
		{"A named block whose first field is 64", malformed, control(wire.KindNamedBlock, "40 00 00")},
		{"A count of 128 shards", malformed, control(wire.KindShard, "01 02 0000 80 00 00 aa")},
		{"A count of no shards", malformed, control(wire.KindShard, "01 02 0000 00 00 00 aa")},
		{"A shard beyond twice the count", malformed, control(wire.KindShard, "01 02 0000 02 04 00 aa")},
		{"Padding as large as the count", malformed, control(wire.KindShard, "01 02 0000 02 00 02 aa")},
		{"A shard without data", malformed, control(wire.KindShard, "01 02 0000 02 00 00")},
		{"Inputs from number 0", malformed, control(wire.KindInputs, "05 00 03")},
		{"No inputs", malformed, control(wire.KindInputs, "05 01")},
		{"65 inputs", malformed, f.inputs(5, 1, make([]string, wire.MaxInputs+1)...)},
		{"An input of 513 bytes", malformed, control(wire.KindInputs, "05 01 8f20")},
		{"A good input before one that is cut", malformed, control(wire.KindInputs, "05 01 0d 01 61 01 01")},
		{"Inputs on a Latest stream", malformed, f.inputs(1, 9, "a")},
	} {
		r.next(c.what + ".")
		r.want(c.results, c.packet)
	}
	r.pass(ackTime, "unsent ack 1 2", "unsent ack 5", "unsent closed", "unsent broken")
	r.next("Nothing has changed.")
	r.want(messages(1, "latest", 3)+","+messages(0, "every", 0), withLength(f.latest(3, 1)), f.plain(0, 0, "first"))
}
