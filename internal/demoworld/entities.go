package demoworld

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Match is the clock and the score.
type Match struct {
	SecondsLeft uint16
	Score       [2]uint16
}

// Player runs between waypoints and fires at the other team.
type Player struct {
	Pos    [2]float32 `delta:",min=-512,max=512,step=0.0625"`
	Vel    [2]float32 `delta:",min=-8,max=8,step=0.0625"`
	Team   uint8
	Health uint8
	Ammo   uint8 `delta:",visible=owner"`
	Firing bool
	Kills  uint16
	Deaths uint16
}

// Rocket flies straight until it hits a player or burns out.
type Rocket struct {
	Pos     [2]float32 `delta:",min=-512,max=512,step=0.0625"`
	Vel     [2]float32 `delta:",min=-8,max=8,step=0.0625"`
	Shooter uint16
}

// Pickup refills the player who reaches it, and comes back later.
type Pickup struct {
	Pos   [2]float32 `delta:",min=-512,max=512,step=0.0625"`
	Heals bool
	Taken bool
}

// Schema describes the world's snapshots, with a type for each struct of this package.
func Schema() *schema.Schema { return bound().schema }

type bindings struct {
	schema  *schema.Schema
	match   *schema.Binding[Match]
	players *schema.Binding[Player]
	rockets *schema.Binding[Rocket]
	pickups *schema.Binding[Pickup]
}

var bound = sync.OnceValue(func() bindings {
	s := must(schema.FromStructs(Match{}, Player{}, Rocket{}, Pickup{}))
	return bindings{s, must(schema.Bind[Match](s)), must(schema.Bind[Player](s)), must(schema.Bind[Rocket](s)), must(schema.Bind[Pickup](s))}
})

// must is for errors that only a mistake in this package could cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic("demoworld: " + err.Error())
	}
	return v
}
