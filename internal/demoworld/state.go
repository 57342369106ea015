package demoworld

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// AppendBytes appends the state as a game without a schema might send it: the
// tick and the match, then players, rockets and pickups, each list as a count
// and its structs with a 16-bit id before each. Numbers are little-endian.
func (w *World) AppendBytes(dst []byte) []byte {
	order := binary.LittleEndian
	record := func(id uint16, entity any) { dst = must(binary.Append(order.AppendUint16(dst, id), order, entity)) }
	dst = must(binary.Append(order.AppendUint32(dst, w.tick), order, w.match()))
	dst = order.AppendUint16(dst, uint16(len(w.players)))
	for _, p := range w.players {
		record(p.id, p.public())
	}
	dst = order.AppendUint16(dst, uint16(len(w.rockets)))
	for _, r := range w.rockets {
		record(r.id, r.public())
	}
	dst = order.AppendUint16(dst, uint16(len(w.pickups)))
	for _, p := range w.pickups {
		record(p.id, p.public())
	}
	return dst
}

// AppendSnapshot appends the state as a snapshot of [Schema], with every field visible.
func (w *World) AppendSnapshot(dst []byte) []byte {
	w.AddTo(w.builder)
	return must(w.builder.Finish(dst))
}

// AddTo adds every entity to a builder of [Schema], so that the caller can cut
// views. Players have the ids 1 to n, and client i owns player i. A player's
// generation counts their deaths.
func (w *World) AddTo(b *schema.Builder) {
	types := bound()
	match := w.match()
	types.match.Add(b, 0, 0, &match)
	for _, p := range w.players {
		player := p.public()
		types.players.Add(b, uint64(p.id), uint32(p.Deaths), &player).SetOwner(uint64(p.id))
	}
	for _, r := range w.rockets {
		rocket := r.public()
		types.rockets.Add(b, uint64(r.id), 0, &rocket)
	}
	for _, p := range w.pickups {
		pickup := p.public()
		types.pickups.Add(b, uint64(p.id), 0, &pickup)
	}
}

func (w *World) match() Match {
	return Match{SecondsLeft: uint16(roundSeconds - w.tick/TickRate%roundSeconds), Score: w.score}
}

func (p player) public() Player {
	p.Pos, p.Vel = p.pos.units(), p.vel.units()
	return p.Player
}

func (r rocket) public() Rocket {
	return Rocket{Pos: r.pos.units(), Vel: r.vel.units(), Shooter: r.shooter}
}

func (p pickup) public() Pickup {
	return Pickup{Pos: p.pos.units(), Heals: p.heals, Taken: p.hiddenFor > 0}
}
