package stream

// A byte's mark says how it came about. A hot byte has changed lately, so a
// copy stops there and codes a change. A cold one is copied for nothing, and is
// called warm if anything ever happened there.
const (
	markPlain   = 0
	markChanged = 1 // warm: it was hot once
	markEvent   = 2 // warm: plus the kind of the event that came just before it

	// A hot mark has the byte's last change symbol in its low four bits.
	markHot    = 0x80
	markLinear = 0x40 // repeating the step was a better prediction than holding still
	atClass    = 4    // two bits: the class of the symbol before the last

	// markLiteral is for the bytes of a short run of literals, which is likely
	// to be part of a number that grew.
	markLiteral = markHot | symFarthest
	// markSeparator ends a message. No change leaves it, since its symbol is the escape.
	markSeparator = 0xFF
)

// markAfter returns the mark of a byte whose source had mark, and that was
// coded with symbol. A byte that changes may add markLinear to it.
func markAfter(mark, symbol byte) byte {
	last := lastSymbol(mark)
	switch {
	case symbol != symSame:
		return markHot | classes[last]<<atClass | symbol
	case mark < markHot:
		return mark
	case last == symSame || mark>>atClass&3 == 0:
		// It has rested twice, or once after a lone change.
		return markChanged
	}
	return markHot | classes[last]<<atClass
}

// lastSymbol returns the symbol that a mark records.
func lastSymbol(mark byte) byte {
	if mark < markHot {
		return symSame
	}
	return mark & 15
}
