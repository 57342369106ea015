package vectors

import (
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// What a step results in.
const (
	ack, receipt, partAck, resync, holdings = "reply 01", "reply 02", "reply 04", "reply 05", "reply 07"

	installed = "message," + ack
	malformed = "error malformed"
)

func scene(n uint64) []byte {
	w := demoworld.New(8, 2)
	for range n % 100 {
		w.Step()
	}
	return w.AppendBytes(nil)
}

func delta(stream uint16, delivery uint8, target, base, epoch uint64) forged {
	return forged{
		Identity: wire.Identity{Stream: stream, Delivery: delivery, Keep: true, Full: target == base, Target: target, Base: base, Epoch: epoch},
		state:    scene(target),
	}
}

func (s forged) with(change func(*forged)) forged {
	change(&s)
	return s
}

func (r *recording) forgeLearned() *forger {
	r.command("codec * learned")
	return r.forge(map[uint16]codec.Codec{0: newCodec("learned", nil)})
}

func disorder(r *recording) {
	r.comment("Valid messages in orders that a network can bring about, and those of a later version. None is an error.")
	f := r.forgeLearned()
	latest := func(target, base, epoch uint64) []byte { return f.snapshot(delta(1, wire.Latest, target, base, epoch)) }
	opening, second, third := latest(65534, 65534, 65534), latest(65535, 65534, 65534), latest(65537, 65535, 65534)
	r.next("Deltas wait for their baselines, and are installed when those come.")
	r.want("", third)
	r.want("", second)
	r.want("message 1 latest 65537,"+ack, opening)
	r.next("A duplicate is acked again. A stale delta gets no answer.")
	r.want(ack, third)
	r.want("", latest(65536, 65535, 65534))
	r.next("A baseline that never comes is asked for after 250 ms.")
	latest(65538, 65537, 65534)
	r.want("", latest(65539, 65538, 65534))
	r.now += 230
	r.want("")
	r.now += 10
	r.want(resync)
	r.next("Probes, for a baseline that is stored, one that is forgotten, and an unknown stream.")
	for _, probe := range []wire.Probe{{Stream: 1, Stamp: 5, Base: 65535}, {Stream: 1, Stamp: 6, Base: 65534}, {Stream: 9, Stamp: 7}} {
		r.want(holdings, probe.Append(nil, &f.key))
	}
	r.next("A new epoch voids the old one.")
	old := latest(65545, 65537, 65534)
	r.want(installed, latest(65550, 65550, 65550))
	r.want("", old)
	r.want("", latest(65551, 65551, 65534))
	r.next("Parts in any order, and one of a snapshot that is installed.")
	whole := latest(65552, 65552, 65550)
	r.want(partAck, f.part(1, 65552, 2, 3, whole[20:]))
	r.want(partAck, f.part(1, 65552, 0, 3, whole[:7]))
	r.want(installed+","+partAck, f.part(1, 65552, 1, 3, whole[7:20]))
	r.want(ack+","+partAck, f.part(1, 65552, 0, 3, whole[:7]))

	arrival := func(target, base uint64) []byte { return f.snapshot(delta(3, wire.Arrival, target, base, 1)) }
	r.next("A late datagram may name a baseline that the sender has left, but not for ever.")
	r.want(installed, arrival(1, 1))
	r.want(installed, arrival(2, 1))
	r.want(installed, arrival(5, 2))
	r.want("message 3 late 3,"+ack, arrival(3, 1))
	r.now += 300
	r.want("")
	r.want("", arrival(4, 1))
	r.now += 300
	r.want(resync)
	r.next("One that is 1,024 behind is dropped.")
	r.want(installed, arrival(1030, 5))
	r.want("", arrival(6, 5))
	r.want("message 3 late 7,"+ack, arrival(7, 5))

	every := func(order, target, base uint64) []byte {
		return f.snapshot(delta(2, wire.Every, target, base, 1).with(func(s *forged) { s.Order = order }))
	}
	r.next("Every: a gap, a duplicate, a baseline that is missing, and an empty message.")
	first, early := every(0, 1, 1), every(1, 2, 1)
	r.want("", early)
	r.want(installed+","+receipt, first)
	r.want(ack+","+receipt, first)
	r.want(installed+","+receipt, early)
	r.want(resync, every(2, 9, 8))
	r.want("message 2 every 0 0,"+ack+","+receipt, f.snapshot(delta(2, wire.Every, 10, 10, 10).with(func(s *forged) { s.Order, s.Raw, s.state = 2, true, nil })))
	r.want(receipt, wire.AppendStamp(nil, &f.key, wire.KindReceiptProbe, 77))

	r.next("A message of an unknown kind is skipped, and so is a field after those that are known.")
	r.want("reply 0a", f.control(0x33, 1, 2, 3), f.control(wire.KindPing, 9, 0xff))
}

func refused(r *recording) {
	r.comment("Messages that must be refused. After them all, a delta from the first snapshot still decodes.")
	r.command("limits 4096 2 1000")
	f := r.forgeLearned()
	latest := func(target uint64, change func(*forged)) []byte {
		return f.snapshot(delta(1, wire.Latest, target, 1, 1).with(change))
	}
	asItIs := func(*forged) {}
	full := func(s *forged) { s.Full = true }
	flags := func(message []byte, flip byte) []byte {
		message[0] ^= flip
		return message
	}
	ping := func() []byte { return wire.AppendStamp(nil, &f.key, wire.KindPing, 3) }
	stranger := &forger{recording: r, key: wire.NewKey(serverID+1, clientID), codecs: f.codecs, baselines: f.baselines}
	r.want(installed, latest(1, asItIs))

	for _, c := range []struct {
		what, results string
		packet        []byte
	}{
		{"A damaged control message, and a good one behind it", "error checksum", append(flipLast(ping()), ping()...)},
		{"A control message that is cut", malformed, ping()[:5]},
		{"A control message whose body lacks a field", malformed, f.control(wire.KindProbe, 1, 1)},
		{"A stream of 2^16", malformed, f.control(wire.KindProbe, 0x80, 0x80, 0x04, 1, 1)},
		{"A number of 65 bits", malformed, f.control(wire.KindPing, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x02)},
		{"A receipt for messages that were never sent", malformed, f.control(wire.KindReceipt, 1, 0, 0)},
		{"A damaged hello", "error checksum", flipLast(r.hello(wire.MinVersion))},
		{"A header that is cut", malformed, latest(2, asItIs)[:6]},
		{"The reserved flag", malformed, flags(latest(2, asItIs), 0x04)},
		{"Delivery 3", malformed, flags(latest(2, asItIs), 0x03)},
		{"A raw delta", malformed, flags(latest(2, asItIs), 0x20)},
		{"Latest without Keep", malformed, flags(latest(2, asItIs), 0x08)},
		{"A length beyond the packet", malformed, []byte{0x98, 0x7f, 1, 2, 3}},
		{"Epoch 0", malformed, latest(2, func(s *forged) { s.Full, s.Epoch = true, 0 })},
		{"A delta from itself", malformed, latest(1, func(s *forged) { s.Full = false })},
		{"A damaged raw snapshot", "error checksum", flipLast(latest(2, func(s *forged) { s.Full, s.Raw = true, true }))},
		{"A delta that rebuilds another state", "error checksum," + resync, latest(2, func(s *forged) {
			s.payload, _, _ = f.codecs[0].Encode(nil, f.baselines[key{1, 1}], scene(50))
		})},
		{"A delta of another epoch", "error checksum," + resync, latest(2, func(s *forged) { s.Epoch = 2 })},
		{"A snapshot of another session", "error checksum", stranger.snapshot(delta(1, wire.Latest, 2, 2, 2))},
		{"Another format", "error format", latest(2, func(s *forged) { s.Full, s.Format = true, 1 })},
		{"Another delivery than the stream's", malformed, latest(2, func(s *forged) { s.Delivery = wire.Arrival })},
		{"A state one byte over the limit", "error toolarge", latest(2, func(s *forged) { s.Full, s.state = true, make([]byte, 4097) })},
		{"A second stream is within the limit", installed, f.snapshot(delta(2, wire.Latest, 1, 1, 1).with(func(s *forged) { s.state = make([]byte, 4096) }))},
		{"A third is not", "error toomanystreams", f.snapshot(delta(3, wire.Latest, 1, 1, 1))},
		{"A part beyond the count", malformed, f.control(wire.KindPart, 1, 2, 4, 2, 0xaa)},
		{"A part without data", malformed, f.control(wire.KindPart, 1, 2, 4, 0)},
		{"A first part", partAck, f.part(1, 2, 0, 2, latest(2, full)[:9])},
		{"Another count for the same snapshot", malformed, f.part(1, 2, 1, 3, []byte{0})},
		{"Parts that hold no snapshot", malformed + "," + partAck, f.part(1, 3, 0, 1, ping())},
		{"Nothing has changed", "message 1 latest 4," + ack, latest(4, asItIs)},
	} {
		r.next(c.what + ".")
		r.want(c.results, c.packet)
	}
}

func refusedPayloads(r *recording) {
	r.comment("Payloads that must be refused. Streams 1 to 4 have mask, fields, vcdiff and learned.")
	s := testkit.Must(schema.New(schema.Type{Name: "player", Fields: []schema.Field{
		{Name: "health", Kind: schema.Int, Bits: 10}, {Name: "name", Kind: schema.String},
		{Name: "x", Kind: schema.Float32}, {Name: "ammo", Kind: schema.Uint, Bits: 8, Optional: true},
	}}))
	file := r.saveSchema("player", s)
	r.command("limits 4096 64 1000")
	r.command("codec * learned")
	r.command("codec 1 mask %s", file)
	r.command("codec 2 fields %s", file)
	r.command("codec 3 vcdiff")
	f := r.forge(map[uint16]codec.Codec{0: newCodec("learned", nil), 1: newCodec("mask", s), 2: newCodec("fields", s), 3: newCodec("vcdiff", nil)})

	const ada = "00 07 00 5000 00000040 01 03 03416461"
	snapshot := func(stream uint16, target uint64, change func(*forged)) []byte {
		return f.snapshot(delta(stream, wire.Latest, target, 1, 1).with(func(s *forged) { s.state = testkit.Hex(ada) }).with(change))
	}
	for stream := range uint16(4) {
		r.want(installed, snapshot(stream+1, 1, func(*forged) {}))
	}
	for _, c := range [][2]string{
		{"an unknown type", "01 07 00"}, {"a record that is cut", ada[:len(ada)-2]}, {"an entity twice", ada + ada},
		{"an id not in its shortest form", "00 8700 00 5000 00000040 01 03 00"}, {"a generation of 2^32", "00 07 8080808010 5000 00000040 01 03 00"},
		{"unused bits that are set", "00 07 00 feff 00000040 01 03 00"}, {"a hidden field that is not restricted", "00 07 00 5000 00000040 02 00 00"},
		{"a null field with a value", "00 07 00 5000 00000040 00 03 00"},
	} {
		r.next("A raw state with " + c[0] + ".")
		r.want(malformed, snapshot(2, 2, func(s *forged) { s.Full, s.Raw, s.state = true, true, testkit.Hex(c[1]) }))
	}
	for _, c := range []struct {
		stream        uint16
		what, payload string
	}{
		{1, "action 3", "03"}, {1, "a step beyond the baseline", "05"}, {1, "a step that is cut", "00 01 01"},
		{1, "a new record out of order", "02 000800 00"}, {1, "a group's byte of zero", "00 01 00"}, {1, "a part that the type lacks", "00 01 20 00"},
		{1, "more prefix and suffix than there is", "00 01 10 02 02 00"}, {1, "status 3", "00 01 04 04"},
		{3, "another magic number", "d6c3c401 00"}, {3, "a source beyond the baseline", "d6c3c400 00 01 10 00 07 04 00 00 01 01 14 00"},
		{3, "a copy from beyond what is known", "d6c3c400 00 01 0f 00 07 04 00 00 01 01 14 0f"},
		{3, "a window shorter than it says", "d6c3c400 00 01 0f 00 07 05 00 00 01 01 14 00"},
	} {
		r.next("A " + f.codecs[c.stream].Name() + " delta with " + c.what + ".")
		r.want(malformed+","+resync, snapshot(c.stream, 2, func(s *forged) { s.payload = testkit.Hex(c.payload) }))
	}
	for stream := range uint16(4) {
		r.next("A state over the limit, and then a good delta.")
		long := append(testkit.Hex("00 07 00 5000 00000040 01 03 8020"), make([]byte, 4096)...)
		if stream > 0 {
			r.want("error toolarge,"+resync, snapshot(stream+1, 2, func(s *forged) { s.state = long }))
		}
		r.want(installed, snapshot(stream+1, 3, func(s *forged) { s.state = testkit.Hex("00 07 00 4b00 0000a040 01 03 03416461") }))
	}
}

func misbehaving(r *recording) {
	r.comment("The seventeenth bad message within ten seconds ends the connection.")
	f := r.forgeLearned()
	for range 16 {
		r.want("error checksum", flipLast(f.control(wire.KindPing, 1)))
	}
	r.want("error misbehaving", flipLast(f.control(wire.KindPing, 1)))
}

func otherSchema(r *recording) {
	r.comment("The server's schema has another number of bits in one field.")
	r.command("codec * fields %s", r.saveSchema("demoworld", demoworld.Schema()))
	r.connect()
	types := demoworld.Schema().Types()
	types[0].Fields[0].Bits--
	r.want("error incompatible", r.hello(wire.MinVersion, newCodec("fields", testkit.Must(schema.New(types...)))))
}

func otherVersion(r *recording) {
	r.comment("The server speaks version 200 only.")
	r.connect()
	r.want("error incompatible", r.hello(200, newCodec("learned", nil)))
}
