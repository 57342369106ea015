package playout_test

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/playout"
)

func Example() {
	const world = 1
	buffer := playout.Buffer{TickRate: 10}
	now := time.Now()
	config := deltamw.Config{Install: func(m deltamw.Message) error {
		if m.Stream == world {
			buffer.Add(m.Tick, m.Bytes, now)
		}
		return nil
	}}

	// A connection calls the hook for each state, and the game samples for each frame.
	for tick := range uint32(3) {
		now = now.Add(100 * time.Millisecond)
		_ = config.Install(deltamw.Message{Stream: world, Tick: tick, Bytes: fmt.Append(nil, "state ", tick)})
	}
	frame, _ := buffer.Sample(now.Add(150 * time.Millisecond))
	fmt.Printf("%.1f of the way from %s to %s\n", frame.T, frame.Earlier, frame.Later)
	// Output: 0.6 of the way from state 1 to state 2
}
