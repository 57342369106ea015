package replay

import (
	"errors"
	"time"

	"github.com/tickdelta/tickdelta/internal/trace"
)

// maxPause shortens the breaks of a recording, so that a damaged time cannot stall a replay for days.
const maxPause = time.Second

// Step is one snapshot to publish.
type Step struct {
	// At counts from the first step.
	At    time.Duration
	State []byte
	// RawBytes is the size of the game's own form of the state.
	RawBytes int
}

// Script times states, which stand for frames one by one. They are a tick
// apart, or with a tick of zero as far apart as the frames were recorded.
func Script(frames []trace.Frame, states [][]byte, tick time.Duration) ([]Step, error) {
	steps := make([]Step, len(frames))
	var at time.Duration
	for i, frame := range frames {
		switch {
		case i == 0:
		case tick > 0:
			at += tick
		default:
			at += min(max(frame.Time-frames[i-1].Time, 0), maxPause)
		}
		steps[i] = Step{At: at, State: states[i], RawBytes: len(frame.Data)}
	}
	if len(frames) > 1 && at == 0 {
		return nil, errors.New("the times of the frames do not advance; give --tick")
	}
	return steps, nil
}
