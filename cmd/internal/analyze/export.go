package analyze

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// kinds returns those that have a row, in the order of their numbers.
func (a *Analysis) kinds() []*kind {
	return slices.Concat(a.catalog.listed(model.Down), a.catalog.listed(model.Up))
}

// Export hands the messages of a kind to write, as the frames of a trace, and
// returns how many there were. A trace is one player's, so it takes the player
// who has the most.
func (a *Analysis) Export(ctx context.Context, number int, write func(trace.Frame) error) (frames int, err error) {
	kinds := a.kinds()
	total := len(kinds)
	if a.twin != nil {
		total += len(a.twin.kinds())
	}
	if number < 1 || number > total {
		return 0, fmt.Errorf("there is no kind %d: the report has %s", number, Count(total, "kind"))
	}
	if number > len(kinds) {
		return a.twin.Export(ctx, number-len(kinds), write)
	}
	wanted := kinds[number-1]
	var start time.Duration
	var failed error
	join := func(p *player) follower {
		return onMessage(func(at time.Duration, direction model.Direction, m tunnel.Message) {
			if p.number != a.richest[wanted].player || failed != nil || a.catalog.classify(direction, m) != wanted {
				return
			}
			frames++
			if frames == 1 {
				start = at
			}
			failed = write(trace.Frame{Time: at - start, Data: m.Data})
		})
	}
	if err := a.follow(ctx, pass{step: "writing the trace", join: join, enough: func() bool { return failed != nil }}); err != nil {
		return frames, err
	}
	return frames, failed
}
