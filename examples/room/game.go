package main

import (
	"math"
	"math/rand/v2"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

const (
	tickRate    = 30
	arenaRadius = 500
	runSpeed    = 3
)

// Player runs from one waypoint to the next, and scores at each.
type Player struct {
	Pos  [2]float32 `delta:",min=-512,max=512,step=0.0625"`
	Team uint8
	Ammo uint8 `delta:",visible=owner"`
}

var (
	gameSchema    = must(schema.FromStructs(Player{}))
	playerBinding = must(schema.Bind[Player](gameSchema))
)

// game stands for the simulation. Player i has the id i+1, and belongs to the client of that number.
type game struct {
	tick      uint32
	score     [2]int
	players   [matchPlayers]Player
	waypoints [matchPlayers][2]float32
}

func newGame() *game {
	g := new(game)
	for i := range g.players {
		g.players[i] = Player{Pos: anywhere(), Team: uint8(i % 2), Ammo: 20}
		g.waypoints[i] = anywhere()
	}
	return g
}

func (g *game) step() {
	g.tick++
	for i := range g.players {
		p := &g.players[i]
		goal := g.waypoints[i]
		left := float32(distance(p.Pos, goal))
		if left < runSpeed {
			g.waypoints[i] = anywhere()
			g.score[p.Team]++
			p.Ammo++
			continue
		}
		for axis := range p.Pos {
			p.Pos[axis] += runSpeed * (goal[axis] - p.Pos[axis]) / left
		}
	}
}

func (g *game) addTo(builder *schema.Builder) {
	for i := range g.players {
		id := uint64(i + 1)
		playerBinding.Add(builder, id, 0, &g.players[i]).SetOwner(id)
	}
}

func (g *game) place(id uint64) [2]float32 { return g.players[id-1].Pos }

func distance(a, b [2]float32) float64 { return math.Hypot(float64(a[0]-b[0]), float64(a[1]-b[1])) }

func anywhere() [2]float32 {
	return [2]float32{arenaRadius * (2*rand.Float32() - 1), arenaRadius * (2*rand.Float32() - 1)}
}

// must is for errors that only a mistake in the struct above could cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
