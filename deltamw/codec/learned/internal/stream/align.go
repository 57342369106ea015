package stream

import "math/bits"

// plan records how far the encoder has looked into the current message. The encoder writes
// symbols some way behind that point, so that it can still cut a copy short. Nothing here is
// part of the format.
type plan struct {
	at int // the next byte to look at
	// least is the first position at which the current copy may end. If lost is set, the copy
	// did end there, no source fits, and literals follow.
	least int
	lost  bool
}

// align cuts the admitted bytes into copies and literals, and codes them. Unless
// they end the message, it leaves the last few.
func (e *Encoder) align(final bool) {
	p := &e.plan
	end := e.end
	if !final {
		end -= span
	}
	for p.at < end {
		if p.lost {
			e.findSource(end)
		} else {
			e.follow()
		}
	}
	switch {
	case p.lost && final:
		e.insert(p.least, e.end)
	case p.lost && end-p.least >= maxRun:
		e.insert(p.least, p.least+maxRun)
		p.least = e.pos
	case !p.lost && !final && p.least < end-span:
		e.copyUntil(end - span)
		p.least = end - span + 1
		if e.inserted > 0 {
			e.jump(e.pos, e.distance)
		}
	}
}

// follow looks at the next span of the current copy, and mends the first trouble in it.
func (e *Encoder) follow() {
	p := &e.plan
	c := e.compare(p.at, e.distance)
	trouble := c.cold()
	if bits.OnesCount32(c.wrong) > denseAbove {
		// Many differences close together count even if the bytes are hot. Otherwise a bad
		// alignment would make all its bytes hot, and so last for ever.
		trouble |= c.wrong & (c.wrong >> 1) & (c.wrong >> 2)
	}
	if trouble == 0 {
		p.at += span
		return
	}
	pos := p.at + bits.TrailingZeros32(trouble)
	c = e.compare(pos, e.distance)
	cost := c.cost()
	blocked := c.separators&1 != 0
	if cost > searchAbove || blocked {
		unrelated := blocked || e.unrelated(pos, c)
		if unrelated {
			cost = min(cost, literalCost*weigh(below(e.end-pos))+literalPrice)
		}
		if distance := e.search(pos, cost); distance > 0 && e.switchFrom(pos, distance) < e.end {
			e.switchTo(pos, distance)
			return
		}
		if unrelated {
			p.least = e.trimmed(pos)
			p.at = pos + 1
			p.lost = true
			return
		}
	}
	p.at = pos + max(bits.TrailingZeros32(^c.wrong|c.separators), 1)
}

// isNear reports whether the byte at pos is within a small step of its source, or repeats its last step.
func (e *Encoder) isNear(pos int) bool {
	source := pos - e.distance
	moved := e.values[pos] - e.values[source]
	return int(magnitudes[moved]) <= nearStep || e.marks[source] >= markHot && moved == e.steps[source]
}

// unrelated reports whether the bytes at pos have nothing to do with their
// sources. Bytes that have changed only a little are worth tracking, and noise is not.
func (e *Encoder) unrelated(pos int, c comparison) bool {
	n := min(e.end-pos, lostSpan)
	if n <= lostLeast || bits.OnesCount32(c.wrong&below(n))*16 < lostShare*n {
		return false
	}
	near := 0
	for i := range n {
		near += int(bit(e.isNear(pos+i) && c.separators>>i&1 == 0))
	}
	switch {
	case (load64(&e.values, pos)|load64(&e.values, pos-e.distance))&byteTops == 0:
		return 16*near < textShare*n
	case abs(e.distance-e.aligned) > alignedWithin:
		return 16*near < awayShare*n
	}
	return 16*near < alignedShare*n
}

// trimmed returns where the copy should end if literals follow up to pos.
func (e *Encoder) trimmed(pos int) int {
	cut := pos
	gain := 0
	for p := pos - 1; p >= e.plan.least && gain > -trimPatience; p-- {
		switch source := p - e.distance; {
		case e.values[p] == e.values[source]:
			gain -= trimMatch
		case e.marks[source] < markHot && !e.isNear(p):
			gain += trimWrong
		}
		if gain > 0 {
			cut = p
			gain = 0
		}
	}
	return cut
}

// search returns a distance at which the bytes at pos cost less than cost, or 0.
func (e *Encoder) search(pos, cost int) (best int) {
	reach := e.reach(pos)
	try := func(distance, price int) {
		if price >= cost || distance < 1 || distance > reach || distance == best {
			return
		}
		c := e.compare(pos, distance)
		price += wrongCost * weigh(c.wrong)
		if price >= cost {
			return
		}
		cold := c.cold()
		price += coldCost*weigh(cold) + runCost*weigh(cold&^(c.wrong<<1))
		if price < cost {
			best = distance
			cost = price
		}
	}
	for shift := 1; shift <= 2 || shift <= 8 && cost > widelyAbove; shift++ {
		price := shiftPrice + shiftGrowth*bits.Len(uint(shift-1))
		try(e.distance+shift, price)
		try(e.distance-shift, price)
	}
	// This distance lines the message up with its reference by their ends.
	try(e.end+1-int(int32(e.message(e.reference+1).start-e.slid)), familiarPrice)
	try(e.former, familiarPrice)
	home := e.homeDistance() + pos - e.pos
	try(home, familiarPrice)
	if cost <= lookUpAbove {
		return best
	}
	e.indexUpTo(pos - lookBack)
	tried := e.distance
	for p := pos - lookBack; p < min(pos+lookAhead, e.end-3); p++ {
		if distance := e.lookUp(p); distance != 0 && distance != tried && distance != e.distance {
			way := min(abs(distance-e.distance), abs(distance-home), distance)
			try(distance, farPrice+farGrowth*bits.Len(uint(way)))
			tried = distance
		}
	}
	return best
}

// switchFrom returns the first position at which the current copy could give way to one that was found at pos.
func (e *Encoder) switchFrom(pos, distance int) int {
	return max(pos-span/2, e.plan.least, margin+distance)
}

// switchTo ends the current copy near pos, and starts one at distance.
func (e *Encoder) switchTo(pos, distance int) {
	p := &e.plan
	from := e.switchFrom(pos, distance)
	inserted := distance - e.distance
	if inserted < 0 || inserted > longJump || from+inserted >= e.end {
		inserted = 0
	}
	// Cut where the old copy's lead over the new one is greatest.
	old := e.compare(from, e.distance)
	next := e.compareAcross(from+inserted, distance)
	reach := min(e.end-from-inserted-1, bits.TrailingZeros32(old.separators), span-1)
	first := min(bits.Len32(next.separators&below(max(pos-from-inserted, 0))), reach)
	var at, lead int
	bestLead := -span
	for m := (old.wrong^next.wrong)&below(reach)&^below(first) | 1<<reach; m != 0; m &= m - 1 {
		i := bits.TrailingZeros32(m)
		if lead > bestLead {
			at = i
			bestLead = lead
		}
		lead += int(next.wrong>>i&1)*2 - 1
	}
	cut := from + at
	resume := cut + inserted
	if inserted == 0 {
		cut = e.trimmed(cut)
	}
	e.splice(cut, resume, distance)
	*p = plan{at: max(resume, pos) + 1, least: resume + 1}
}

// findSource passes over literals until some source is worth a jump.
func (e *Encoder) findSource(end int) {
	p := &e.plan
	for ; p.at < end; p.at += 1 + min((p.at-p.least)>>skipShift, 7) {
		distance, saving := e.bestSource(p.at)
		if saving <= 0 {
			continue
		}
		pos := p.at
		for next := pos + 1; next <= p.at+lazy && next < end; next++ {
			if d, s := e.bestSource(next); s > saving {
				pos = next
				distance = d
				saving = s
			}
		}
		start := pos
		for start > p.least && start-distance > margin && e.values[start-1] == e.values[start-1-distance] && e.marks[start-1-distance] != markSeparator {
			start--
		}
		e.splice(p.least, start, distance)
		*p = plan{at: pos + 1, least: start + 1}
		return
	}
}

// bestSource returns a distance for a copy after literals, and the bits that it saves.
func (e *Encoder) bestSource(pos int) (distance, saving int) {
	e.indexUpTo(pos)
	distance = e.lookUp(pos)
	if distance != 0 {
		saving = e.compare(pos, distance).saving(e.end-pos) - findPrice - bits.Len(uint(distance))
	}
	for _, near := range [...]int{e.distance, e.distance + pos - e.plan.least} {
		if near <= e.reach(pos) && uint16(load32(&e.values, pos)^load32(&e.values, pos-near)) == 0 {
			if s := e.compare(pos, near).saving(e.end-pos) - nearPrice; s > saving {
				distance = near
				saving = s
			}
		}
	}
	return distance, saving
}
