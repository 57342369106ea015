package protobuf

// The ways to predict a step.
const (
	guessNone     = iota
	guessInertia  // the slot's last step
	guessCurve    // that step, changed as it last changed
	guessColumn   // the column's last step, in any record
	guessNeighbor // the step of the number that moved just before, in this record
	guessLink
	guessCount
)

type guesses [guessCount]int64

// motion holds what has been learned about how a column's values move. The values of most
// columns never move, and those columns have no motion.
type motion struct {
	step int64 // the latest, in any record
	grid int64 // the unit of floats that lie on a grid, in fixed point
	// The held link makes the predictions. The possible links take turns as the trial, which
	// replaces the held link if it predicts better.
	held, trial link
	// errors has the mean bit length of each guess's error, times 256: first for
	// slots that were at rest, and then for those that had just moved.
	errors       [2][guessCount]uint16
	best, second [2]uint8
	column       uint16
	uses         uint16 // residuals coded
	steps        uint16
	lead         int8  // of the trial over the held link
	turn         uint8 // names the trial
}

// link predicts a step in proportion to something that another column of the record does.
type link struct {
	weight int64
	gain   int32 // times 1<<16
	source uint16
	input  uint8
	uses   uint8
}

const (
	inputValue = iota // as a velocity moves a position
	inputStep
	inputMiss // as a position that missed its prediction shows a new velocity
	inputCount
)

// linkReach is how many motions to either side are tried as a link's source.
const linkReach = 12

func (c *coder) guess(g *guesses, m *motion, s *slot, v *visit) {
	step := s.step()
	g[guessInertia] = step
	g[guessCurve] = step + s.curve()
	g[guessColumn] = m.step
	if len(c.moves) > v.moves {
		g[guessNeighbor] = c.moves[len(c.moves)-1].step
	}
	g[guessLink] = m.held.predict(c.input(&m.held, v))
}

func (c *coder) input(l *link, v *visit) int64 {
	if l.source == 0 {
		return 0
	}
	var step, miss int64
	for _, m := range c.latestMoves(v) {
		if m.column == l.source {
			step, miss = m.step, m.miss
			break
		}
	}
	switch l.input {
	case inputStep:
		return step
	case inputMiss:
		return miss
	}
	// If the source has already moved in this record, taking off half its step gives its mean
	// value between the two states.
	source := &c.table.columns[l.source]
	return source.reading().number(c.table.slots[v.slots+uint32(source.slot)].current()) - step>>1
}

func (l *link) predict(x int64) int64 { return (x*int64(l.gain) + 1<<15) >> 16 }

// learn moves the gain towards step/x, and returns the bit length of the error before.
func (l *link) learn(x, step int64) int {
	size := length(step - l.predict(x))
	l.uses += uint8(bit(l.uses < 255))
	if x == 0 || length(x) > 40 || length(step) > 40 {
		return size
	}
	miss := step<<16 - x*int64(l.gain)
	if l.uses > 2 {
		// One teleport must not undo what has been learned.
		most := int64(magnitude(x*int64(l.gain))>>3) + 1<<16
		miss = min(max(miss, -most), most)
	}
	if x < 0 {
		miss = -miss
	}
	l.weight += int64(magnitude(x)) - l.weight>>6
	l.gain = int32(min(max(int64(l.gain)+miss/l.weight, -1<<22), 1<<22))
	return size
}

func (c *coder) learnMotion(n *number, id uint16, s *slot, v *visit, step int64) {
	m := c.table.motionOf(id)
	moved := bit(s.moved())
	errors := &m.errors[moved]
	shift := min(length(int64(m.steps))/2+1, 6)
	best := 0
	for i, guess := range &n.guesses {
		errors[i] = uint16(int(errors[i]) + (length(step-guess)<<8-int(errors[i]))>>shift)
		if errors[i] < errors[best] {
			best = i
		}
	}
	second := int(bit(best == 0))
	for i := range errors {
		if i != best && errors[i] < errors[second] {
			second = i
		}
	}
	m.second[moved] = uint8(second)
	m.best[moved] = uint8(best)
	m.step = step
	m.steps++
	if m.steps == 0 {
		m.steps = 1 << 15
	}
	if m.steps < 128 || m.steps%4 == 0 && m.steps < 2048 || m.steps%16 == 0 {
		c.train(m, v, step)
	}
}

func (t *table) motionOf(id uint16) *motion {
	col := &t.columns[id]
	if col.motion == 0 {
		t.motions = append(t.motions, motion{column: id})
		col.motion = uint16(len(t.motions))
	}
	return &t.motions[col.motion-1]
}

// train lets both links learn, and replaces the trial once it has won or lost.
func (c *coder) train(m *motion, v *visit, step int64) {
	saved := m.held.learn(c.input(&m.held, v), step) - m.trial.learn(c.input(&m.trial, v), step)
	if m.trial.uses > 1 {
		m.lead += int8(min(max(saved, -3), 3))
	}
	switch {
	case m.lead >= 16:
		m.held = m.trial
	case int(m.lead) > int(m.trial.uses)/2-2:
		return
	}
	m.lead = 0
	m.trial = c.table.nextTrial(m)
}

// nextTrial goes through the inputs of the nearest motions of the same kind, nearest first.
func (t *table) nextTrial(m *motion) link {
	col := &t.columns[m.column]
	for range 2 * linkReach {
		turn := int(m.turn)
		other := int(col.motion) - 1 + int(unzigzag(uint64(1+turn/inputCount)))
		if other >= 0 && other < len(t.motions) && t.columns[t.motions[other].column].kind == col.kind {
			m.turn = uint8((turn + 1) % (2 * linkReach * inputCount))
			return link{source: t.motions[other].column, input: uint8(turn % inputCount)}
		}
		m.turn = uint8((turn + inputCount) % (2 * linkReach * inputCount))
	}
	return link{}
}
