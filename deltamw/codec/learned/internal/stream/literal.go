package stream

const (
	// minRawRun is the shortest run of literals that may be sent unmodelled.
	minRawRun = 24
	// maxHotRun is the longest run of literals whose bytes become hot.
	maxHotRun = 4
)

// literals codes the n bytes at c.pos, for which the history has room.
func (c *coder) literals(n int, unmodelled bool) {
	run := c.values[c.pos:][:n]
	switch {
	case n < minRawRun || c.raw(bit(unmodelled), 1) == 0:
		c.modelledLiterals(run)
	case c.in != nil:
		c.in.RawBytes(run)
	default:
		c.out.RawBytes(run)
	}
	clear(c.marks[c.pos:][:n])
	c.marks[c.pos] = markEvent + kindLiterals
	if n <= maxHotRun {
		for i := c.pos; i < c.pos+n; i++ {
			c.marks[i] = markLiteral
			c.steps[i] = 0
		}
	}
	c.pos += n
	c.inserted = min(c.inserted+n, window)
}

func (c *coder) modelledLiterals(run []byte) {
	previous := uint32(c.values[c.pos-1])
	before := uint32(c.values[c.pos-2])
	for i, v := range run {
		progress := uint32(min(len(run)-i, 3) | min(i, 1)<<2)
		shape := previous>>4 | before&0xF0
		high := c.symbol(topicHigh, progress, previous, previous>>4, shape, uint32(v>>4))
		low := c.symbol(topicLow, high, previous<<4|high, progress<<4|high, previous&0xF0|high, uint32(v&15))
		before = previous
		previous = high<<4 | low
		run[i] = byte(previous)
	}
}

// looksRandom reports whether a sample of run has too few pairs of equal bytes
// for a model to repay its time.
func looksRandom(run []byte) bool {
	var seen [256]uint16
	var sampled, pairs int
	// An odd stride does not fall into step with fields of 2, 4 or 8 bytes.
	for i, stride := 0, len(run)/512|1; i < len(run); i += stride {
		pairs += int(seen[run[i]])
		seen[run[i]]++
		sampled++
	}
	return pairs <= sampled*sampled/randomSquare+sampled/randomLinear+1
}
