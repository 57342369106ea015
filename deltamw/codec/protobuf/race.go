package protobuf

import "github.com/tickdelta/tickdelta/deltamw/codec"

// race checks now and then whether records are worth their cost, by coding a stream's blocks
// with the default codec as well. The default codec may win where protobuf only wraps bytes of
// another format.
type race struct {
	rival codec.StreamEncoder // nil between races
	wait  int                 // blocks until the next race
	lost  bool                // whether records lost the last one
	laps  int
	lap   lap
}

// lap is one stretch of a race. It counts the blocks, their raw bytes, and the payload bytes
// of this codec and of its rival.
type lap struct{ blocks, raw, own, rival int }

const (
	lapBlocks = 32
	lapBytes  = 8 << 10
	maxLaps   = 8
	// raceInterval is nine minutes at 30 blocks a second.
	raceInterval = 1 << 14
)

// benched reports whether the default codec has won, and is to take all blocks for now.
func (r *race) benched() bool { return r.lost && r.wait > 0 }

// run takes note of a block and the size of its payload.
func (r *race) run(block *codec.Block, taken route, size int) error {
	switch {
	case r.wait > 0:
		r.wait--
		return nil
	case taken == routeForget:
		// The next table deserves a race of its own.
		*r = race{}
		return nil
	case r.rival == nil && taken != routeRecords && taken != routeBoth:
		return nil
	case r.rival == nil:
		*r = race{rival: fallback.NewEncoder()}
	}
	w := borrowWorkspace()
	defer w.release()
	var err error
	w.loosePayload, err = r.rival.Encode(w.loosePayload[:0], block)
	r.lap = lap{blocks: r.lap.blocks + 1, raw: r.lap.raw + len(block.Bytes), own: r.lap.own + size, rival: r.lap.rival + len(w.loosePayload)}
	if r.lap.blocks >= lapBlocks && r.lap.raw >= lapBytes {
		r.judge()
	}
	return err
}

// judge ends a lap, and ends the race if one side is clearly ahead. The first lap never
// decides, because both sides are still learning.
func (r *race) judge() {
	own, rival := r.lap.own, r.lap.rival
	r.lap = lap{}
	r.laps++
	ahead := own < rival-rival/8
	behind := own > rival+rival/8
	if r.laps > 1 && (ahead || behind) || r.laps == maxLaps {
		*r = race{wait: raceInterval, lost: own > rival+rival/64}
	}
}

// For states there is no lasting encoder that could keep a rival's memo, so the rival starts
// each race with nothing learned. It therefore wins only where records do very badly.
const (
	firstStateRace    = 16
	stateRaceInterval = 512
	// benchedStates is how many states in a row the default codec takes after it has won.
	benchedStates = 4096
)

// outrun reports whether a race is due at this state, and the default codec then beats the
// size of the payload of records.
func outrun(t *table, base, target []byte, size int) bool {
	if t.now%stateRaceInterval != firstStateRace {
		return false
	}
	w := borrowWorkspace()
	defer w.release()
	payload, memo, err := fallback.Encode(w.loosePayload[:0], codec.Baseline{State: base}, target)
	if err != nil {
		return false
	}
	memo.Release()
	w.loosePayload = payload
	const slack = 16 // a small payload proves nothing
	return len(payload)+slack < size-size/8
}
