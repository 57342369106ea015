package protobuf_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// message builds protobuf. Like proto3, it leaves out numbers that are zero.
type message []byte

func (m message) key(field, wire int) message { return binary.AppendUvarint(m, uint64(field<<3|wire)) }

func (m message) int(field, v int) message {
	if v == 0 {
		return m
	}
	return binary.AppendUvarint(m.key(field, 0), uint64(v))
}

func (m message) sint(field, v int) message { return m.int(field, v<<1^v>>(bits.UintSize-1)) }

func (m message) float(field int, v float64) message {
	if v == 0 {
		return m
	}
	return binary.LittleEndian.AppendUint32(m.key(field, 5), math.Float32bits(float32(v)))
}

func (m message) double(field int, v float64) message {
	if v == 0 {
		return m
	}
	return binary.LittleEndian.AppendUint64(m.key(field, 1), math.Float64bits(v))
}

func (m message) bytes(field int, b []byte) message {
	return append(binary.AppendUvarint(m.key(field, 2), uint64(len(b))), b...)
}

func (m message) text(field int, s string) message { return m.bytes(field, []byte(s)) }

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

type unit struct {
	id, health, team int
	x, y, vx, vy     float64
	name, action     string
	uuid             []byte
	items            []int
}

// world is a made-up game, in which units wander, fight, die and spawn.
type world struct {
	rng    *rand.Rand
	tick   int
	lastID int
	units  []*unit
	fog    []byte
}

func newWorld(rng *rand.Rand, units int) *world {
	w := &world{rng: rng, lastID: 1000, fog: testkit.NoiseFrom(rng, 200)}
	for range units {
		w.spawn()
	}
	return w
}

func (w *world) spawn() {
	w.lastID++
	w.units = append(w.units, &unit{
		id: w.lastID, health: 100, team: w.rng.IntN(3),
		x: w.rng.Float64()*1000 - 500, y: w.rng.Float64()*1000 - 500,
		name: fmt.Sprintf("player-%d", w.rng.IntN(1e5)), action: "idle",
		uuid: testkit.NoiseFrom(w.rng, 16), items: []int{w.rng.IntN(400), w.rng.IntN(400)},
	})
}

func (w *world) step() {
	w.tick++
	w.fog[w.rng.IntN(len(w.fog))]++
	for _, u := range w.units {
		switch w.rng.IntN(60) {
		case 0, 1, 2:
			u.vx = w.rng.NormFloat64() * 3
			u.vy = w.rng.NormFloat64() * 3
			u.action = "running"
		case 3, 4:
			u.vx = 0
			u.vy = 0
			u.action = "idle"
		case 5:
			u.health = max(u.health-w.rng.IntN(30), 0)
			u.action = "fighting"
		case 6:
			u.items = append(u.items[w.rng.IntN(2):], w.rng.IntN(400))
		}
		u.x += u.vx
		u.y += u.vy
	}
	if w.rng.IntN(6) == 0 {
		dead := w.rng.IntN(len(w.units))
		w.units = slices.Delete(w.units, dead, dead+1)
		w.spawn()
	}
}

func (u *unit) flat() message {
	return message{}.int(1, u.id).sint(2, int(u.x)).sint(3, int(u.y)).int(4, int(u.vx)).int(5, int(u.vy)).int(6, u.health).int(7, u.team)
}

func (u *unit) vectors() message {
	return message{}.bytes(1, message{}.float(1, u.x).float(2, u.y)).bytes(2, message{}.float(1, u.vx).float(2, u.vy)).
		text(3, u.action).int(4, u.health).bytes(9, message{}.int(1, u.id).int(2, u.team))
}

func (u *unit) rich() message {
	var items, place []byte
	for _, item := range u.items {
		items = binary.AppendUvarint(items, uint64(item))
	}
	for _, v := range []float64{u.x, 1.5, u.y} {
		place = binary.LittleEndian.AppendUint32(place, math.Float32bits(float32(v)))
	}
	return message{}.bytes(1, u.uuid).text(2, u.name).bytes(3, place).bytes(4, items).double(5, math.Round(u.vx*100)/100).int(6, u.health)
}

func (u *unit) inventory() message {
	m := message{}.int(1, u.id).double(2, u.x).double(3, float64(float32(u.y))).float(4, math.Round(u.x*8)/8)
	for _, item := range u.items {
		m = m.bytes(5, message{}.int(1, item).int(2, item%7))
	}
	return m
}

func (w *world) list(form func(*unit) message) message {
	m := message{}.int(1, w.tick)
	for _, u := range w.units {
		m = m.bytes(2, form(u))
	}
	return m
}

// mapped is a map in the order in which Go walks one.
func (w *world) mapped(entry func(*unit) message) message {
	m := message{}.int(1, w.tick)
	for _, i := range w.rng.Perm(len(w.units)) {
		m = m.bytes(2, entry(w.units[i]))
	}
	return m
}

func wrap(name string, value message) message {
	return message{}.text(1, "type.googleapis.com/game."+name).bytes(2, value)
}

func (w *world) batch(frame func(b []byte, u *unit) []byte) (b []byte) {
	for _, u := range w.units {
		b = frame(b, u)
	}
	return b
}

// game is one way to write a world down. most is the bound on its payloads' size over the default codec's.
type game struct {
	name  string
	most  float64
	state func(*world) []byte
}

var games = []game{
	{"flat", 0.6, func(w *world) []byte { return w.list((*unit).flat) }},
	{"nested-id", 0.75, func(w *world) []byte { return w.list((*unit).vectors) }},
	{"strings-and-packed", 0.75, func(w *world) []byte { return w.list((*unit).rich) }},
	{"lists-in-lists", 0.95, func(w *world) []byte { return w.list((*unit).inventory) }},
	{"map-by-number", 0.55, func(w *world) []byte {
		return w.mapped(func(u *unit) message { return message{}.int(1, u.id).bytes(2, u.vectors()) })
	}},
	{"map-by-string", 0.5, func(w *world) []byte {
		return w.mapped(func(u *unit) message { return message{}.text(1, fmt.Sprintf("%x", u.uuid)).bytes(2, u.flat()) })
	}},
	{"state-in-any", 0.75, func(w *world) []byte { return message{}.int(1, 7).bytes(2, wrap("World", w.list((*unit).vectors))) }},
	{"list-of-any", 0.7, func(w *world) []byte {
		return w.list(func(u *unit) message {
			if u.team == 0 {
				return wrap("Monster", u.flat())
			}
			return wrap("Player", u.vectors())
		})
	}},
	{"list-of-oneof", 0.9, func(w *world) []byte {
		return w.list(func(u *unit) message { return message{}.bytes(1+u.id%40, u.vectors()) })
	}},
	{"with-a-blob", 0.7, func(w *world) []byte { return w.list((*unit).flat).bytes(3, w.fog) }},
	{"columns", 1.01, func(w *world) []byte {
		var ids, xs, ys []byte
		for _, u := range w.units {
			ids = binary.AppendUvarint(ids, uint64(u.id))
			xs = binary.LittleEndian.AppendUint32(xs, math.Float32bits(float32(u.x)))
			ys = binary.AppendVarint(ys, int64(u.y))
		}
		return message{}.int(1, w.tick).bytes(2, ids).bytes(3, xs).bytes(4, ys)
	}},
	{"well-known-struct", 0.3, func(w *world) []byte {
		entry := func(key string, value message) message {
			return message{}.bytes(1, message{}.text(1, key).bytes(2, value))
		}
		var units []message
		for _, i := range w.rng.Perm(len(w.units)) {
			u := w.units[i]
			fields := []message{
				entry("x", message{}.double(2, math.Round(u.x))), entry("y", message{}.double(2, math.Round(u.y))),
				entry("health", message{}.double(2, float64(u.health))), entry("action", message{}.text(3, u.action)),
			}
			w.rng.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
			units = append(units, entry(u.name, message{}.bytes(5, slices.Concat(fields...))))
		}
		return slices.Concat(units...)
	}},
	{"type-prefix", 0.7, func(w *world) []byte { return append([]byte{0x03, 0xE9}, w.list((*unit).flat)...) }},
	{"length-and-counter", 0.7, func(w *world) []byte {
		body := w.list((*unit).flat)
		b := binary.BigEndian.AppendUint32(nil, uint32(len(body)+4))
		return append(binary.LittleEndian.AppendUint16(append(b, 0, 7), uint16(w.tick)), body...)
	}},
	{"delimited-batch", 0.6, func(w *world) []byte {
		return w.batch(func(b []byte, u *unit) []byte {
			return append(binary.AppendUvarint(b, uint64(len(u.flat()))), u.flat()...)
		})
	}},
	{"typed-batch", 0.7, func(w *world) []byte {
		return w.batch(func(b []byte, u *unit) []byte {
			body := u.flat()
			if u.team == 0 {
				body = u.vectors()
			}
			b = binary.LittleEndian.AppendUint16(b, uint16(len(body)+4))
			return append(append(b, byte(min(u.team, 1)), 2), body...)
		})
	}},
}

func (g game) states(rng *rand.Rand, units, n int) (states [][]byte) {
	w := newWorld(rng, units)
	for range n {
		w.step()
		states = append(states, g.state(w))
	}
	return states
}

// chatter is one way to send a message for each unit that moves.
type chatter struct {
	name string
	// The bounds over the default codec, with a block for each tick and for each message.
	most, mostAlone float64
	send            func(b *codec.Block, w *world, u *unit)
}

var chatters = []chatter{
	{"plain", 0.75, 0.85, func(b *codec.Block, _ *world, u *unit) { b.Add(0, 0, u.flat()) }},
	{"typed", 0.75, 0.85, func(b *codec.Block, _ *world, u *unit) {
		b.Add(0, 0, append([]byte{0, 1}, u.flat()...))
		if u.team == 0 {
			b.Add(0, 0, append([]byte{0, 2}, u.vectors()...))
		}
	}},
	{"oneof", 0.7, 0.85, func(b *codec.Block, w *world, u *unit) {
		forms := []message{u.flat(), u.vectors(), u.rich()}
		b.Add(0, 0, message{}.int(1, w.tick).bytes(2+u.team, forms[u.team]))
	}},
	{"any", 0.7, 0.85, func(b *codec.Block, _ *world, u *unit) {
		b.Add(0, 0, []message{wrap("Move", u.flat()), wrap("Pose", u.vectors())}[u.team%2])
	}},
	{"streams-and-ticks", 0.9, 1, func(b *codec.Block, w *world, u *unit) {
		b.Add(uint16(u.team), uint32(w.tick), []message{u.flat(), u.vectors(), u.inventory()}[u.team])
	}},
	{"header-apart", 1, 1.1, func(b *codec.Block, _ *world, u *unit) {
		b.Add(0, 0, binary.BigEndian.AppendUint32(nil, uint32(len(u.flat()))))
		b.Add(0, 0, u.flat())
	}},
	{"one-write", 0.65, 0.65, func(b *codec.Block, _ *world, u *unit) {
		frame := append(binary.BigEndian.AppendUint16(nil, uint16(len(u.flat())+2)), 0, 9)
		frame = append(frame, u.flat()...)
		if len(b.Entries) == 0 {
			b.Add(0, 0, nil)
		}
		b.Bytes = append(b.Bytes, frame...)
		b.Entries[0].Size += len(frame)
	}},
	{"among-json", 0.8, 0.85, func(b *codec.Block, w *world, u *unit) {
		b.Add(0, 0, u.flat())
		if w.rng.IntN(40) == 0 {
			b.Add(0, 0, fmt.Appendf(nil, `{"from":%q,"says":%q}`, u.name, u.action))
		}
	}},
}

func (c chatter) blocks(rng *rand.Rand, units, n int) (blocks []codec.Block) {
	w := newWorld(rng, units)
	for len(blocks) < n {
		w.step()
		var block codec.Block
		for _, u := range w.units {
			if u.vx != 0 {
				c.send(&block, w, u)
			}
		}
		if len(block.Entries) > 0 {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// oneByOne makes a block of each message.
func oneByOne(blocks []codec.Block) (lone []codec.Block) {
	for _, block := range blocks {
		for _, entry := range block.Entries {
			lone = append(lone, codec.Block{Entries: []codec.Entry{entry}, Bytes: block.Bytes[:entry.Size]})
			block.Bytes = block.Bytes[entry.Size:]
		}
	}
	return lone
}
