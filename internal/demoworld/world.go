// Package demoworld is a small team shooter that plays itself, for the demo
// and tests. It computes in integers, so a seed gives the same bytes on
// every platform. Golden vectors depend on those bytes.
package demoworld

import (
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// TickRate is how many steps make a second.
const TickRate = 30

// Lengths are in sixteenths of a unit, which a float32 holds exactly, and times in ticks.
const (
	unit        = 16
	arenaRadius = 500 * unit
	reach       = 12 * unit
	firingRange = 150 * unit

	runSpeed     = 3 * unit
	acceleration = 4
	rocketSpeed  = 8 * unit
	rocketLife   = TickRate
	rocketDamage = 35
	pickupDelay  = 10 * TickRate

	fullHealth   = 100
	fullAmmo     = 20
	roundSeconds = 600
)

// World is one match. One goroutine at a time may use it.
type World struct {
	rng        *rand.PCG
	tick       uint32
	score      [2]uint16
	players    []player
	rockets    []rocket
	pickups    []pickup
	lastRocket uint16
	builder    *schema.Builder
}

type player struct {
	Player
	id                 uint16
	pos, vel, waypoint vector
}

type rocket struct {
	id, shooter uint16
	pos, vel    vector
	life        int
}

type pickup struct {
	id        uint16
	pos       vector
	heals     bool
	hiddenFor int
}

// New returns a world at tick 0, with as many pickups as players. It takes 1 to 1,000 players.
func New(seed uint64, players int) *World {
	if players < 1 || players > 1000 {
		panic("demoworld: the number of players is not from 1 to 1,000")
	}
	w := &World{rng: rand.NewPCG(seed, 0), builder: schema.NewBuilder(Schema())}
	for i := range uint16(players) {
		p := player{id: i + 1, Player: Player{Team: uint8(i % 2)}}
		w.spawn(&p)
		w.players = append(w.players, p)
		w.pickups = append(w.pickups, pickup{id: i + 1, pos: w.anywhere(), heals: i%2 == 0})
	}
	return w
}

// Tick returns the number of steps taken.
func (w *World) Tick() uint32 { return w.tick }

// Step advances the match by one tick.
func (w *World) Step() {
	w.tick++
	for i := range w.players {
		w.run(&w.players[i])
		w.fire(&w.players[i])
	}
	for i := range w.rockets {
		w.fly(&w.rockets[i])
	}
	w.rockets = slices.DeleteFunc(w.rockets, func(r rocket) bool { return r.life == 0 })
	for i := range w.pickups {
		w.offer(&w.pickups[i])
	}
}

func (w *World) spawn(p *player) {
	p.pos = w.anywhere()
	p.vel = vector{}
	p.waypoint = w.anywhere()
	p.Health = fullHealth
	p.Ammo = fullAmmo
}

func (w *World) run(p *player) {
	if p.waypoint.minus(p.pos).length() < reach || w.oneIn(4*TickRate) {
		p.waypoint = w.pickups[w.below(len(w.pickups))].pos
	}
	wish := p.waypoint.minus(p.pos).capped(runSpeed)
	p.vel = p.vel.plus(wish.minus(p.vel).capped(acceleration))
	p.pos = p.pos.plus(p.vel).inArena()
}

func (w *World) fire(p *player) {
	p.Firing = false
	if p.Ammo == 0 || !w.oneIn(TickRate) {
		return
	}
	if enemy := w.enemyNear(p.pos, p.Team, firingRange); enemy != nil {
		p.Firing = true
		p.Ammo--
		w.lastRocket++
		w.rockets = append(w.rockets, rocket{
			id: w.lastRocket, shooter: p.id, life: rocketLife,
			pos: p.pos, vel: enemy.pos.minus(p.pos).capped(rocketSpeed),
		})
	}
}

func (w *World) fly(r *rocket) {
	r.pos = r.pos.plus(r.vel).inArena()
	r.life--
	shooter := &w.players[r.shooter-1]
	victim := w.enemyNear(r.pos, shooter.Team, reach)
	if victim == nil {
		return
	}
	r.life = 0
	if victim.Health > rocketDamage {
		victim.Health -= rocketDamage
		return
	}
	w.score[shooter.Team]++
	shooter.Kills++
	victim.Deaths++
	w.spawn(victim)
}

func (w *World) offer(item *pickup) {
	if item.hiddenFor > 0 {
		item.hiddenFor--
		return
	}
	for i := range w.players {
		if p := &w.players[i]; p.pos.minus(item.pos).length() < reach {
			item.hiddenFor = pickupDelay
			if item.heals {
				p.Health = fullHealth
			} else {
				p.Ammo = fullAmmo
			}
			return
		}
	}
}

func (w *World) enemyNear(pos vector, team uint8, distance int) *player {
	for i := range w.players {
		if p := &w.players[i]; p.Team != team && p.pos.minus(pos).length() < distance {
			return p
		}
	}
	return nil
}

// below uses the generator's bare output, the only part that its algorithm fixes for good.
func (w *World) below(n int) int { return int(w.rng.Uint64() % uint64(n)) }

func (w *World) oneIn(n int) bool { return w.below(n) == 0 }

func (w *World) anywhere() vector {
	return vector{w.below(2*arenaRadius) - arenaRadius, w.below(2*arenaRadius) - arenaRadius}
}

type vector struct{ x, y int }

func (v vector) plus(u vector) vector  { return vector{v.x + u.x, v.y + u.y} }
func (v vector) minus(u vector) vector { return vector{v.x - u.x, v.y - u.y} }
func (v vector) length() int           { return max(v.x, -v.x, v.y, -v.y) }
func (v vector) units() [2]float32     { return [2]float32{float32(v.x) / unit, float32(v.y) / unit} }

func (v vector) capped(limit int) vector {
	if length := v.length(); length > limit {
		return vector{v.x * limit / length, v.y * limit / length}
	}
	return v
}

func (v vector) inArena() vector {
	return vector{min(max(v.x, -arenaRadius), arenaRadius), min(max(v.y, -arenaRadius), arenaRadius)}
}
