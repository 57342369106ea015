package vectors

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

var smallLanes = transport.Limits{Reliable: 160, Unreliable: 160}

// withoutStreaming hides a codec's streaming form, so that its blocks are lists of entries.
type withoutStreaming struct{ codec.Codec }

// layoutFor returns a way to lay out the demo world that suits a codec, and its schema if it has one.
func (r *recording) layoutFor(name string) (layOut func(*demoworld.World) []byte, s *schema.Schema, file string) {
	switch name {
	case "fields", "mask":
		s = demoworld.Schema()
		return func(w *demoworld.World) []byte { return w.AppendSnapshot(nil) }, s, r.saveSchema("demoworld", s)
	case "fields2":
		s = testkit.Must(schema.New(schema.Type{Name: "world", Fields: []schema.Field{{Name: "bytes", Kind: schema.Bytes}}}))
		return func(w *demoworld.World) []byte {
			builder := schema.NewBuilder(s)
			builder.Add(0, 1, 0).Field(0).SetBytes(w.AppendBytes(nil))
			return testkit.Must(builder.Finish(nil))
		}, s, r.saveSchema("blob", s)
	case "protobuf":
		return asProtobuf, nil, ""
	}
	return func(w *demoworld.World) []byte { return w.AppendBytes(nil) }, nil, ""
}

// asProtobuf returns the tick as field 1, and each player as a message in field 2.
func asProtobuf(w *demoworld.World) []byte {
	players := testkit.Must(schema.Bind[demoworld.Player](demoworld.Schema()))
	message := binary.AppendUvarint([]byte{0x08}, uint64(w.Tick()))
	for entity := range testkit.Must(demoworld.Schema().Read(w.AppendSnapshot(nil))).All() {
		var p demoworld.Player
		if entity.Type != players.Type() || players.Read(entity, &p) != nil {
			continue
		}
		player := binary.AppendUvarint([]byte{0x08}, entity.ID)
		player = binary.LittleEndian.AppendUint32(append(player, 0x15), math.Float32bits(p.Pos[0]))
		player = binary.LittleEndian.AppendUint32(append(player, 0x1d), math.Float32bits(p.Pos[1]))
		player = binary.AppendUvarint(append(player, 0x20), uint64(p.Health))
		player = fmt.Appendf(append(player, 0x2a, 6), "team %d", p.Team)
		message = append(append(message, 0x12, byte(len(player))), player...)
	}
	return message
}

func matchInVersion2(r *recording, vector string) {
	name, asEntries := strings.CutSuffix(vector, "-entries")
	r.comment("A match under " + name + ", with loss, reordering and duplicates, in packets of 160 bytes. Targets and ticks wrap.")
	r.comment("Stream 1 is Latest, 2 and 300 Every, 3 Arrival, 4 a large Latest one, and 9 has redundant inputs. No parity arrives.")
	layOut, s, file := r.layoutFor(name)
	serverCodec := newCodec(name, s)
	if asEntries {
		r.comment("The server lacks the streaming form.")
		serverCodec = withoutStreaming{serverCodec}
	}
	if _, streams := serverCodec.(codec.Streamer); streams {
		r.command("needs streaming")
	}
	r.command("%s", strings.TrimSpace("codec * "+name+" "+file))
	faults := badNetwork
	faults.Duplicate = 0.12
	r.network(faults)
	r.tamper = dropParity
	r.startServer(serverID, deltamw.Config{Codecs: []codec.Codec{serverCodec}, Lanes: smallLanes, Redundant: []deltamw.StreamID{9}})
	r.call()
	r.runUntilConnected()

	world, duel, alone, crowd := busyWorld(1, 4), busyWorld(2, 2), busyWorld(4, 1), busyWorld(3, 50)
	for i := range uint32(48) {
		tick := i - 20
		for _, w := range []*demoworld.World{world, duel, alone, crowd} {
			w.Step()
		}
		r.publish(1, tick, layOut(world))
		switch {
		case i == 5:
			r.send(2, layOut(busyWorld(4, 20)))
		case i == 8 || i == 40:
			r.publish(4, tick, layOut(crowd))
		case i%6 == 0:
			r.send(2, layOut(duel))
			r.sendAt(300, tick, layOut(alone))
		case i < 32:
			r.post(3, tick, layOut(duel))
		default:
			r.post(9, tick, layOut(alone))
		}
		r.run(tickMs)
	}
	r.finish()
	client := r.end.Stats()
	r.require(r.server.Stats().Retries > 0 && client.Drops.Of(deltamw.ReasonDuplicate) > 0, "loss and duplicates")
	r.require(r.late > 0 || client.Drops.Of(deltamw.ReasonStale) > 0, "reordering")
}

func dropParity(packet []byte) []byte {
	if slices.ContainsFunc(split(packet, 2), isParity) {
		return nil
	}
	return packet
}

func isParity(frame wire.Frame) bool {
	if frame.Kind != wire.KindShard {
		return false
	}
	shard := testkit.Must(frame.Shard())
	return shard.Index >= shard.Count
}

// finish lets all answers fall due, and has the judge look for the last receipt and the last ack of stream 1.
func (r *recording) finish() {
	var told facts
	carry := r.onPacket
	r.onPacket = func(packet deltamw.Packet) {
		carry(packet)
		r.check(told.read(packet.Lane, packet.Bytes))
	}
	told.keys = []wire.Key{wire.NewKey(clientID, serverID)}
	r.run(1500)
	r.now += 1300
	r.command("wait %d", r.now)
	r.require(len(r.inOrder) == 0, "each Every message")
	for _, fact := range slices.Backward(told.told) {
		if strings.HasPrefix(fact, "ack 1 ") {
			r.judge("sent " + fact)
			break
		}
	}
	if r.sent > 0 {
		r.judge(fmt.Sprint("sent receipt ", r.sent))
	}
}

func chained(r *recording) {
	r.comment("A chain on a reliable lane: each delta names the one before, acked or not. The channel is replaced half way.")
	r.command("codec * learned")
	r.network(netsim.Config{})
	reliableOnly := transport.Limits{Reliable: packetSize}
	r.startServer(serverID, deltamw.Config{Chained: true, Lanes: reliableOnly})
	r.call()
	r.runUntilConnected()
	world := busyWorld(9, 4)
	for i := range 80 {
		if i == 50 {
			r.network(netsim.Config{})
			r.check(r.server.Reattach(reliableOnly, clock(r.now)))
			r.command("reattach %d", r.now)
		}
		world.Step()
		r.publish(1, world.Tick(), world.AppendBytes(nil))
		r.run(16)
	}
	r.finish()
	r.require(r.server.Stats().Resyncs.Total() > 0, "a chain that breaks")
}

func parity(r *recording) {
	r.comment("Deltas of several packets at 25% loss. The client that was recorded reported the loss, so parity comes.")
	r.command("needs parity")
	r.command("codec * vcdiff")
	r.network(netsim.Config{})
	r.startServer(serverID, deltamw.Config{Codecs: only("vcdiff", nil), Lanes: smallLanes})
	r.call()
	r.runUntilConnected()
	parityShards, packets := 0, 0
	r.tamper = func(packet []byte) []byte {
		packets++
		if packets%4 == 0 {
			return nil
		}
		if slices.ContainsFunc(split(packet, 2), isParity) {
			parityShards++
		}
		return packet
	}
	world := busyWorld(10, 16)
	for parityShards < 20 {
		r.require(r.now < 20_000, "parity")
		world.Step()
		r.publish(1, world.Tick(), world.AppendBytes(nil))
		r.run(tickMs)
	}
	r.finish()
}
