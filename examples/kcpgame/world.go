package main

import (
	"encoding/binary"
	"math"
)

const (
	tickRate = 30
	players  = 32
)

// worldAt stands for the game's simulation and its serialiser: players who walk in circles.
func worldAt(tick uint32) (state []byte) {
	for id := range players {
		y, x := math.Sincos(float64(id) + float64(tick)/200)
		state = binary.LittleEndian.AppendUint16(state, uint16(id))
		state = binary.LittleEndian.AppendUint32(state, uint32(1000+900*x))
		state = binary.LittleEndian.AppendUint32(state, uint32(1000+900*y))
		state = append(state, byte(100-tick/tickRate%100), byte(id%2))
	}
	return state
}
