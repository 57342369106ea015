// Package state stands for a game's library that only the game may import.
package state

type Stack struct {
	Item  string
	Count uint8
}

type Player struct {
	Yaw float32 `delta:"yaw,interpolate=angle,turn=360"`
	Bag []Stack
}
