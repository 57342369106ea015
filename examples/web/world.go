package main

import (
	"math"
	"math/rand/v2"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

//go:generate go run ../../cmd/tickdelta generate --structs Ship,Gem schema.toml page/schema.ts

// The page has these numbers too.
const (
	tickRate      = 30
	width, height = 1600, 900
)

const (
	bots, gems = 48, 40
	speed      = 180.0 / tickRate
	turnRate   = 3.0 / tickRate
	reach      = 24
)

// Ship is an entity that a player or the server steers.
type Ship struct {
	X       float64 `delta:",min=0,max=1600,step=0.125"`
	Y       float64 `delta:",min=0,max=900,step=0.125"`
	Heading float64 `delta:",angle,bits=8"`
	Score   uint16
	Human   bool
}

// Gem is an entity that the first ship to reach it takes.
type Gem struct {
	X float64 `delta:",min=0,max=1600,step=1"`
	Y float64 `delta:",min=0,max=900,step=1"`
}

type point struct{ x, y float64 }

func somewhere() point {
	const margin = 80
	return point{margin + rand.Float64()*(width-2*margin), margin + rand.Float64()*(height-2*margin)}
}

func (p point) near(s *Ship, distance float64) bool { return math.Hypot(p.x-s.X, p.y-s.Y) < distance }

type pilot struct {
	Ship
	goal point
}

// world is the game. It knows nothing of the network.
type world struct {
	tick   uint32
	lastID uint64
	pilots map[uint64]*pilot
	gems   map[uint64]point
}

func newWorld() *world {
	w := &world{pilots: map[uint64]*pilot{}, gems: map[uint64]point{}}
	for range bots {
		w.launch(false)
	}
	return w
}

func (w *world) newID() uint64 {
	w.lastID++
	return w.lastID
}

func (w *world) launch(human bool) uint64 {
	id := w.newID()
	start := somewhere()
	w.pilots[id] = &pilot{Ship{X: start.x, Y: start.y, Human: human}, somewhere()}
	return id
}

func (w *world) step() {
	w.tick++
	for len(w.gems) < gems {
		w.gems[w.newID()] = somewhere()
	}
	for _, p := range w.pilots {
		p.fly()
		for id, gem := range w.gems {
			if gem.near(&p.Ship, reach) {
				p.Score++
				delete(w.gems, id)
			}
		}
	}
}

func (p *pilot) fly() {
	const turningCircle = 2 * speed / turnRate
	if !p.Human && p.goal.near(&p.Ship, turningCircle) {
		p.goal = somewhere()
	}
	turn := math.Remainder(math.Atan2(p.goal.y-p.Y, p.goal.x-p.X)-p.Heading, 2*math.Pi)
	p.Heading += min(max(turn, -turnRate), turnRate)
	p.X = min(max(p.X+speed*math.Cos(p.Heading), 0), width)
	p.Y = min(max(p.Y+speed*math.Sin(p.Heading), 0), height)
}

var (
	gameSchema  = must(schema.FromStructs(Ship{}, Gem{}))
	shipBinding = must(schema.Bind[Ship](gameSchema))
	gemBinding  = must(schema.Bind[Gem](gameSchema))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) addTo(builder *schema.Builder) {
	for id, p := range w.pilots {
		shipBinding.Add(builder, id, 0, &p.Ship)
	}
	for id, gem := range w.gems {
		gemBinding.Add(builder, id, 0, &Gem{gem.x, gem.y})
	}
}
