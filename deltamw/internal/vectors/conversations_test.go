package vectors

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

var badNetwork = netsim.Config{Seed: 12, Loss: 0.12, Reorder: 0.2, ReorderDelay: 150e6, Duplicate: 0.04}

func only(name string, s *schema.Schema) []codec.Codec { return []codec.Codec{newCodec(name, s)} }

// busyWorld returns a match in which rockets are already flying.
func busyWorld(seed uint64, players int) *demoworld.World {
	w := demoworld.New(seed, players)
	for range 100 {
		w.Step()
	}
	return w
}

func match(r *recording, name string) {
	r.comment("A match under " + name + ", with loss, reordering and duplicates, in packets of 160 bytes. Targets and ticks wrap.")
	r.comment("Stream 1 is Latest, 2 Every, 3 Arrival, and 4 a large Latest one whose parts are acked and repaired.")
	state := (*demoworld.World).AppendBytes
	if name == "fields" || name == "mask" {
		state = (*demoworld.World).AppendSnapshot
		r.command("codec * %s %s", name, r.saveSchema("demoworld", demoworld.Schema()))
	} else {
		r.command("codec * %s", name)
	}
	r.network(badNetwork)
	r.startServer(serverID, deltamw.Config{Codecs: only(name, demoworld.Schema()), Lanes: transport.Limits{Reliable: 160, Unreliable: 160}})
	r.call()
	r.runUntilConnected()

	world, duel, crowd := busyWorld(1, 6), busyWorld(2, 2), busyWorld(3, 70)
	for i := range uint32(100) {
		tick := i - 40
		world.Step()
		duel.Step()
		crowd.Step()
		r.publish(1, tick, state(world, nil))
		switch {
		case i == 5:
			r.send(2, state(busyWorld(4, 16), nil))
		case i == 8 || i == 45:
			r.publish(4, tick, state(crowd, nil))
		case i%10 == 0:
			r.send(2, state(duel, nil))
		case i > 10 && i < 65:
			r.post(3, tick, state(duel, nil))
		case i == 68:
			r.comment("A delta is damaged and those after it are lost, so the request for a resync is granted.")
			r.tamper = damageThenDrop(r)
		}
		r.run(tickMs)
	}
	r.run(1000)

	server, client := r.server.Stats(), r.end.Stats()
	r.require(server.Resyncs.Of(deltamw.ReasonMissingBaseline) > 0, "a resync")
	r.require(server.Retries > 0 && client.Drops.Of(deltamw.ReasonDuplicate) > 0, "loss and duplicates")
	r.require(r.late > 0 && client.Drops.Of(deltamw.ReasonStale) > 0, "reordering")
	r.require(len(r.inOrder) == 0, "each Every message")
}

// damageThenDrop spoils the checksums of deltas until the server has resynced.
func damageThenDrop(r *recording) func([]byte) []byte {
	return func(packet []byte) []byte {
		frames := split(packet, r.version)
		last := frames[len(frames)-1]
		if r.server.Stats().Resyncs.Total() > 0 {
			return packet
		}
		if last.Kind != wire.KindSnapshot || len(frames) > 1 {
			return nil
		}
		packet[len(packet)-len(testkit.Must(last.Snapshot()).Payload)-1] ^= 1
		return packet
	}
}

func restart(r *recording) {
	r.comment("The channel breaks and is replaced, the stream is reset, the server restarts, and at last it closes.")
	r.command("codec * learned")
	r.command("codec 2 raw")
	r.network(netsim.Config{})
	r.startServer(serverID, deltamw.Config{})
	r.call()
	world := busyWorld(5, 2)
	play := func(ticks int) {
		for i := range ticks {
			world.Step()
			r.publish(1, world.Tick(), world.AppendBytes(nil))
			if i%3 == 0 {
				r.send(2, fmt.Append(nil, "event ", world.Tick()))
			}
			r.run(tickMs)
		}
	}
	r.runUntilConnected()
	play(10)

	r.network(netsim.Config{})
	r.check(r.server.Reattach(lanes, clock(r.now)))
	r.command("reattach %d", r.now)
	play(12)
	r.server.Reset(1)
	play(6)
	r.run(300)
	r.require(len(r.inOrder) == 0 && r.server.Stats().Retries > 0, "Every messages that were sent again")

	r.startServer(serverID+1<<32+5, deltamw.Config{})
	r.runUntilConnected()
	play(6)
	r.run(100)
	r.require(len(r.inOrder) == 0, "the new server's messages")
	r.server.Close()
	r.run(50)
	r.require(r.end.Err() != nil, "an end")
}

func evolution(r *recording, name string) {
	r.comment("The client's schema lacks some fields and a type of the server's, and has others that the server lacks. Ammo is hidden but for player 1.")
	types := demoworld.Schema().Types()[:3]
	types[1].Fields = types[1].Fields[:5]
	types[2].Fields = append(types[2].Fields, schema.Field{Name: "Trail", Kind: schema.String}, schema.Field{Name: "Fuel", Kind: schema.Int, Optional: true})
	older := testkit.Must(schema.New(types...))
	file := r.saveSchema("evolved", older)
	r.command("codec * learned")
	r.command("codec 1 %s %s", name, file)
	r.command("entities 1 %s", file)
	lists := map[deltamw.StreamID][]codec.Codec{1: only(name, demoworld.Schema())}
	if r.version > 1 {
		r.comment("Stream 2 has the same states as Every messages.")
		r.command("codec 2 %s %s", name, file)
		lists[2] = lists[1]
	}
	r.network(netsim.Config{})
	r.startServer(serverID, deltamw.Config{StreamCodecs: lists})
	r.call()
	r.runUntilConnected()

	world, builder := busyWorld(6, 3), schema.NewBuilder(demoworld.Schema())
	sender := testkit.Must(newCodec(name, demoworld.Schema()).(codec.Structured).Agree(newCodec(name, older).(codec.Structured).Schema()))
	receiver := testkit.Must(newCodec(name, older).(codec.Structured).Agree(sender.Schema()))
	var all schema.World
	for range 14 {
		for range 20 {
			world.Step()
		}
		world.AddTo(builder)
		r.check(builder.FinishWorld(&all))
		view := all.AppendView(nil, &schema.Viewer{Client: 1})
		r.publish(1, world.Tick(), view)
		shown := testkit.Must(receiver.Widen(nil, testkit.Must(sender.Narrow(nil, view)), 1<<20))
		r.states[key{1, world.Tick()}] = shown
		if r.version > 1 {
			r.check(r.server.Send(2, view))
			r.inOrder = append(r.inOrder, shown)
		}
		r.run(2 * tickMs)
	}
}

// stream sends states of a schema under fields on stream 1, and the first few under mask on stream 2.
func (r *recording) stream(name string, s *schema.Schema, states [][]byte, underMask int, withEntities bool) {
	file := r.saveSchema(name, s)
	r.command("codec * fields %s", file)
	r.command("codec 2 mask %s", file)
	if withEntities {
		r.command("entities 1 %s", file)
	}
	r.network(netsim.Config{})
	r.startServer(serverID, deltamw.Config{Codecs: slices.Concat(only("fields", s), only("mask", s))})
	r.call()
	r.runUntilConnected()
	for tick, state := range states {
		r.publish(1, uint32(tick), state)
		if tick < underMask {
			r.publish(2, uint32(tick), state)
		}
		r.run(3 * tickMs)
	}
}

func everyKind(r *recording) {
	r.comment("Each kind and shape of field, with its values spelled out.")
	s := testkit.Must(schema.New(schema.Type{Name: "marker"}, schema.Type{Name: "décor", Fields: []schema.Field{
		{Name: "on", Kind: schema.Bool}, {Name: "health", Kind: schema.Int, Bits: 10}, {Name: "clock", Kind: schema.Uint, Bits: 64},
		{Name: "speed", Kind: schema.Float32, Len: 2}, {Name: "time", Kind: schema.Float64, Optional: true},
		{Name: "x", Kind: schema.Quantized, Min: -51.25, Max: 300, Step: 0.01}, {Name: "depth", Kind: schema.Quantized, Min: -9.5, Max: -2.2, Step: 0.3},
		{Name: "yaw", Kind: schema.Angle}, {Name: "pitch", Kind: schema.Angle, Bits: 7, Turn: 360},
		{Name: "rotation", Kind: schema.Quaternion}, {Name: "bones", Kind: schema.Quaternion, Bits: 7, List: true},
		{Name: "names", Kind: schema.String, Len: 2}, {Name: "notes", Kind: schema.Bytes, List: true, Optional: true},
		{Name: "path", Kind: schema.Int, Bits: 12, Len: 2, List: true, Visible: []string{schema.Owner}},
	}}))
	r.stream("every-kind", s, schematest.States(r, rand.New(rand.NewPCG(3, 3)), s, 10), 10, true)
}

func randomSchema(r *recording, seed uint64) {
	r.comment("A random schema, with random changes.")
	// Values take much room, so they are spelled out only where they are not stored.
	rng := rand.New(rand.NewPCG(seed, 5))
	s := schematest.Schema(r, schematest.Types(rng)...)
	r.stream(fmt.Sprint("random-", seed), s, schematest.States(r, rng, s, 24), 8, *folder != stored)
}

func floats(r *recording) {
	r.comment("The players as floats, long enough for fields to find their grid and their velocity.")
	s := testkit.Must(schema.New(schema.Type{Name: "mover", Fields: []schema.Field{
		{Name: "position", Kind: schema.Float32, Len: 2}, {Name: "velocity", Kind: schema.Float32, Len: 2},
		{Name: "grid", Kind: schema.Float32}, {Name: "time", Kind: schema.Float64}, {Name: "whole", Kind: schema.Float32},
	}}))
	world, builder := busyWorld(7, 5), schema.NewBuilder(s)
	players := testkit.Must(schema.Bind[demoworld.Player](demoworld.Schema()))
	var states [][]byte
	for range 70 {
		world.Step()
		for entity := range testkit.Must(demoworld.Schema().Read(world.AppendSnapshot(nil))).All() {
			var p demoworld.Player
			if entity.Type != players.Type() {
				continue
			}
			r.check(players.Read(entity, &p))
			row := builder.Add(0, entity.ID, entity.Generation)
			for axis := range 2 {
				row.Field(0).At(axis).SetFloat32(p.Pos[axis] / 7)
				row.Field(1).At(axis).SetFloat32(p.Vel[axis] * 3)
			}
			row.Field(2).SetFloat32(p.Pos[0] * 45 / 64)
			row.Field(3).SetFloat64(float64(world.Tick()) / 30)
			row.Field(4).SetFloat32(p.Pos[1] * 16)
		}
		states = append(states, testkit.Must(builder.Finish(nil)))
	}
	r.stream("floats", s, states, 6, false)
}
