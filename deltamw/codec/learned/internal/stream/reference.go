package stream

import "math/bits"

// choice is the best reference so far.
type choice struct {
	symbol, number uint32
	cost           int // in bits
}

// chooseReference returns the earlier message that the one at e.pos is cheapest to copy from.
func (e *Encoder) chooseReference(stream uint16) (symbol, number uint32) {
	size := e.end - e.pos
	best := choice{symbol: refNone, number: e.count - 1, cost: refLiteral*min(size, 2*span) + refNonePrice}
	first := e.prefix(0, 8)
	var second uint64
	if size >= 16 {
		second = load64(&e.values, e.pos+8)
	}
	// A message's type is usually in its first bytes. The high bits keep the views apart.
	salt := uint64(stream) << 40
	sameType := e.swapHead(first&0xFFFF + salt + 1<<60)
	likes := [...]uint32{
		e.swapHead(first&0xFFFFFFFF + salt),
		e.swapHead(first&0xFFFF | uint64(size)<<16 | 1<<62),
		e.swapHead(first + second*golden + 1<<61),
		sameType,
	}

	e.consider(&best, e.expected)
	for i, number := range likes {
		if number != e.expected && number != best.number && (i == 0 || number != likes[i-1]) {
			e.consider(&best, number)
		}
	}
	if distance := e.distanceTo(sameType); distance != 0 && best.cost > 0 {
		// Two messages of one type first differ where they name their entities, wherever that is.
		if at := bits.TrailingZeros32(e.compare(e.pos, distance).wrong); at < size {
			e.consider(&best, e.swapHead(e.prefix(at, 4)<<24|uint64(at)<<16|first&0xFFFF))
		}
	}
	if best.cost > refGood {
		e.consider(&best, e.expected+1)
		if e.reference+1 != e.expected {
			e.consider(&best, e.reference+1)
		}
		for _, number := range e.recent {
			e.consider(&best, number)
		}
	}
	return best.symbol, best.number
}

// prefix returns up to n bytes of the current message from an offset on, with the first lowest.
func (e *Encoder) prefix(offset, n int) uint64 {
	n = min(n, e.end-e.pos-offset)
	return load64(&e.values, e.pos+offset) & (1<<(8*uint(n)) - 1)
}

// consider makes a message the best choice if it is.
func (e *Encoder) consider(best *choice, number uint32) {
	distance := e.distanceTo(number)
	if distance == 0 {
		return
	}
	size := e.end - e.pos
	theirs := distance - 1
	if number+1 != e.count {
		theirs = int(e.message(number+1).start-e.message(number).start) - 1
	}
	longer := size - min(theirs, maxRun)
	cost := min(abs(longer), 8)*refLength/2 + refResize*int(bit(longer != 0))
	for at := 0; at < min(size, 2*span) && cost < best.cost; at += span {
		if at > theirs {
			cost += refLiteral * min(size-at, span)
			break
		}
		c := e.compare(e.pos+at, distance)
		if longer != 0 && abs(longer) < span && distance+longer > 0 {
			// After a field that changed its length, the two line up by their ends.
			skip := max(longer-at, 0)
			ends := e.compare(e.pos+at+skip, distance+longer)
			c.wrong &= ends.wrong<<skip | below(skip)
			c.hot |= ends.hot << skip
		}
		cost += refWrong*bits.OnesCount32(c.wrong) + refRun*bits.OnesCount32(c.cold()&^(c.wrong<<1))
	}
	if cost >= best.cost {
		return
	}
	if symbol, price := e.name(number); cost+price < best.cost {
		*best = choice{symbol, number, cost + price}
	}
}

// name returns the symbol that names a message, and about how many bits that takes.
func (e *Encoder) name(number uint32) (symbol uint32, price int) {
	ahead := number - e.expected
	if ahead == 0 {
		return refExpected, 0
	}
	if ahead < refAhead {
		return ahead, refNearPrice + int(ahead)
	}
	if number == e.reference+1 {
		return refSuccessor, refNearPrice
	}
	for i, recent := range e.recent {
		if number == recent {
			return refRecent + uint32(i), refRecentPrice + i/2
		}
	}
	if ahead < e.count-number {
		return refAhead, refFarPrice
	}
	return refFar, refFarPrice
}
